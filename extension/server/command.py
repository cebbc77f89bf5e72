"""`oddduck serve`."""

import asyncio
import os
import secrets
import signal
from contextlib import suppress
from pathlib import Path

import click
import duckdb

from oddduck.server.limits import Limits

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command(context_settings={"show_default": True})
@click.argument("database", type=_FILE)
@click.option("--host", default="127.0.0.1", help="Address to listen on. Any but loopback needs TLS.")
@click.option("--port", default=5433, type=click.IntRange(0, 65535), help="0 picks a free port.")
@click.option("--tls-cert", type=_FILE, help="PEM certificate chain. Clients must then use TLS.")
@click.option("--tls-key", type=_FILE, help="PEM private key, if the certificate's file does not hold it.")
@click.option("--max-connections", default=Limits.connections, type=click.IntRange(1), help="Clients at one time.")
@click.option(
    "--statement-timeout",
    default=Limits.statement_seconds,
    type=click.FloatRange(0, min_open=True),
    help="Seconds that a statement may take.",
)
@click.option(
    "--cache-mb",
    default=Limits.cache_megabytes,
    type=click.IntRange(0),
    help="Room for the results of calls. 0 turns the cache off.",
)
def serve(
    database: Path,
    host: str,
    port: int,
    tls_cert: Path | None,
    tls_key: Path | None,
    max_connections: int,
    statement_timeout: float,
    cache_mb: int,
) -> None:
    """Serve a DuckDB file, read-only, to BI tools and other Postgres clients.

    The user is oddduck. The password is ODDDUCK_PASSWORD, or else is made up and printed once.
    """
    if tls_key and not tls_cert:
        raise click.UsageError("--tls-key needs --tls-cert.")
    from oddduck.server.catalog import DATABASE, USER
    from oddduck.server.wire.listener import Listener, tls_context

    chosen_password = os.environ.get("ODDDUCK_PASSWORD")
    password = chosen_password or secrets.token_urlsafe(18)
    limits = Limits(max_connections, statement_timeout, cache_mb)

    async def run() -> None:
        task = asyncio.current_task()
        assert task is not None
        signal.signal(signal.SIGTERM, lambda number, frame: task.get_loop().call_soon_threadsafe(task.cancel))
        tls = tls_context(tls_cert, tls_key) if tls_cert else None
        listener = Listener(database, password, limits, tls)
        bound_port = await listener.listen(host, port)
        for name, why in listener.file.current().inventory.withheld.items():
            click.echo(f"Not serving {name}: {why}", err=True)
        if not chosen_password:
            click.echo(f"Password: {password}")
        address = f"[{host}]" if ":" in host else host
        click.echo(f"Serving {database} at postgresql://{USER}@{address}:{bound_port}/{DATABASE}")
        await listener.serve_until_cancelled()

    try:
        with suppress(KeyboardInterrupt, asyncio.CancelledError):
            asyncio.run(run())
    except (duckdb.Error, OSError) as error:
        raise click.ClickException(str(error)) from error
