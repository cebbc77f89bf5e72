"""A real PostgreSQL on loopback, in a temporary folder."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

_SETTINGS = "-c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off -c jit=off -c timezone=UTC"


def programs():
    """The folder of initdb and pg_ctl, or None. Debian keeps them off the PATH."""
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    return next((Path(path).resolve().parent for path in found if path), None)


@contextmanager
def running():
    """Yields the URL of an empty database, with its password. Text sorts by code point there."""
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    password = secrets.token_hex()
    with tempfile.TemporaryDirectory(prefix="oddduck-postgres-") as folder:

        def run(program, *arguments):
            command = [programs() / program, "--pgdata", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        Path(folder, "password").write_text(password)
        if user:
            shutil.chown(folder, user)
        login = "--username=postgres", "--pwfile=password", "--auth=scram-sha-256"
        run("initdb", *login, "--encoding=UTF8", "--locale=C.UTF-8", "--no-sync")
        port = _free_port()
        run("pg_ctl", "start", "--wait", "--log=log", f"--options=-p {port} {_SETTINGS}")
        try:
            yield f"postgresql://postgres:{password}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
