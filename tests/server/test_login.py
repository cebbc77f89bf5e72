"""Who gets in, and how the command starts."""

import os
import re
import signal
import socket
import ssl
import subprocess
import sys

import psycopg
import pytest
import trustme
from click.testing import CliRunner
from serving import eventually, serving

from oddduck.server import command
from oddduck.server.wire import listener


@pytest.mark.parametrize(
    "login", [{"password": "wrong"}, {"user": "postgres"}, {"user": "postgres", "password": "\u00ad"}]
)
def test_a_wrong_user_or_password_is_refused(server, login):
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        server.connect(**login)


def test_the_password_goes_by_scram(server):
    server.connect(require_auth="scram-sha-256").close()


@pytest.mark.parametrize("greeting", [b"", b"GET / HTTP/1.1\r\n\r\n", b"\0\0\0\x0b\0\3\0\0abc"])
def test_silence_and_other_protocols_are_shown_out(server, monkeypatch, greeting):
    monkeypatch.setattr(listener, "LOGIN_SECONDS", 0.5)
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as stranger:
        stranger.sendall(greeting)
        assert (b"not a Postgres client" in stranger.makefile("rb").read()) == bool(greeting)


def test_tls_is_required_once_there_is_a_certificate(shop, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    with serving(shop, listener.tls_context(tmp_path / "server.pem", None)) as server:
        with server.connect(sslmode="verify-full", sslrootcert=tmp_path / "ca.pem") as client:
            assert client.pgconn.ssl_in_use
            rows = client.cursor().stream("SELECT * FROM range(1000000000000000)")
            assert next(rows) == (0,)
            rows.close()  # cancels
            assert client.execute("SELECT count(*) FROM sales").fetchall() == [(200,)]
        eventually(lambda: not server.listener.connections)
        with pytest.raises(psycopg.OperationalError, match="requires TLS"):
            server.connect(sslmode="disable")


@pytest.mark.parametrize("host", ["0.0.0.0", "::", ""])
def test_another_address_is_refused_without_tls(shop, monkeypatch, host):
    monkeypatch.delattr("asyncio.BaseEventLoop.create_server")  # so that even a faulty check opens no socket
    result = CliRunner().invoke(command.serve, [str(shop), "--host", host])
    assert result.exit_code == 1
    assert "needs TLS" in result.output


def test_mistakes_get_a_plain_message(shop, tmp_path):
    (text := tmp_path / "notes.txt").write_text("Neither a database nor a certificate.\n" * 1000)
    assert "not a valid DuckDB database" in CliRunner().invoke(command.serve, [str(text)]).output
    assert "PEM form" in CliRunner().invoke(command.serve, [str(shop), "--tls-cert", str(text)]).output


@pytest.mark.parametrize("chosen", ["", "pass\u00a0wörd"])
def test_the_command_prints_only_a_password_that_it_made_up(shop, chosen):
    program = "from oddduck.server.command import serve; serve()"
    with subprocess.Popen(
        [sys.executable, "-c", program, shop, "--port", "0"],
        env=os.environ | {"ODDDUCK_PASSWORD": chosen},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN),  # as a script's `&` leaves it
        text=True,
    ) as process:
        try:
            password = chosen or re.fullmatch(r"Password: (\S{24})\n", process.stdout.readline())[1]
            url = re.fullmatch(r"Serving .* at (postgresql://oddduck@127.0.0.1:.*)\n", process.stdout.readline())[1]
            client = psycopg.connect(url, password=password)
            assert client.execute("SELECT count(*) FROM sales").fetchall() == [(200,)]
            client.pgconn.send_query(b"SELECT max(i) FROM range(1000000000000000) AS r(i)")
        finally:
            process.terminate()
        assert process.communicate(timeout=30)[0] == ""
        assert process.returncode == 0
        client.close()


@pytest.mark.skipif(psycopg.pq.version() < 180000, reason="needs a libpq that speaks 3.2")
def test_a_newer_protocol_is_negotiated_down(server):
    with server.connect(max_protocol_version="3.2") as client:
        assert client.pgconn.full_protocol_version == 30000
        assert client.execute("SELECT 1").fetchall() == [(1,)]


def test_bytes_sent_before_tls_do_not_pass_for_encrypted_ones(shop):
    request = (8).to_bytes(4) + (80877103).to_bytes(4)
    with (
        serving(shop, ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)) as server,
        socket.create_connection(("127.0.0.1", server.port), timeout=30) as client,
    ):
        client.sendall(request + b"more")
        assert b"unencrypted data" in client.makefile("rb").read()
