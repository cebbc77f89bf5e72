"""The `oddduck` command."""

import io
import sys
from typing import Any

import click
import duckdb

from oddduck.cli.scan import scan
from oddduck.cli.sql import sql
from oddduck.cli.table import printable
from oddduck.server.command import serve
from oddduck.workspace import cause

_INTERRUPTS = (KeyboardInterrupt, duckdb.InterruptException)


class _Failure(click.ClickException):
    exit_code = 2  # 1 says that outliers were found


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (KeyboardInterrupt, RuntimeError, duckdb.Error) as error:
            # DuckDB reports Ctrl-C as an error of its own.
            if isinstance(error, _INTERRUPTS) or str(error) == "Query interrupted":
                click.echo("Interrupted.", err=True)
                ctx.exit(130)
            if isinstance(error, duckdb.Error):
                raise _Failure(printable(cause(error))) from None
            raise


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="oddduck")
def main() -> None:
    """Find the rows that are wrong or odd, with the reason."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


main.add_command(scan)
main.add_command(sql)
main.add_command(serve)
