"""A client's first messages: TLS, the protocol's version, and the password by SCRAM-SHA-256 (RFC 5802 and 7677)."""

import hashlib
import hmac
import re
import secrets
import ssl
import stringprep
import unicodedata
from base64 import b64decode, b64encode
from typing import NamedTuple

from oddduck.server.catalog import USER
from oddduck.server.errors import PgError
from oddduck.server.limits import LOGIN_BYTES
from oddduck.server.wire.messages import Payload, message
from oddduck.server.wire.stream import Stream

_VERSION = 3 << 16  # 3.0
_CANCEL, _TLS, _GSS = 80877102, 80877103, 80877104  # in the place of a version
_ITERATIONS = 4096  # as Postgres has it
_OK, _MECHANISMS, _CHALLENGE, _SIGNATURE = 0, 10, 11, 12


class CancelRequest(NamedTuple):
    process_id: int
    secret: bytes


class Verifier:
    """What is kept of the password."""

    def __init__(self, password: str) -> None:
        self.salt = secrets.token_bytes(16)
        salted = hashlib.pbkdf2_hmac("sha256", _normalised(password).encode(), self.salt, _ITERATIONS)
        self._stored_key = hashlib.sha256(_signed(salted, b"Client Key")).digest()
        self._server_key = _signed(salted, b"Server Key")

    def accepts(self, proof: bytes, exchange: bytes) -> bool:
        client_key = bytes(a ^ b for a, b in zip(proof, _signed(self._stored_key, exchange), strict=True))
        return hmac.compare_digest(hashlib.sha256(client_key).digest(), self._stored_key)

    def signature(self, exchange: bytes) -> bytes:
        return _signed(self._server_key, exchange)


async def read_startup(stream: Stream, tls: ssl.SSLContext | None) -> dict[str, str] | CancelRequest:
    is_encrypted = False
    payload = await _read_sized(stream)
    while (code := payload.int32()) in (_TLS, _GSS) and not is_encrypted:
        if code == _TLS and tls:
            if stream.has_unread_bytes:  # they would pass for encrypted ones
                raise PgError("08P01", "received unencrypted data after SSL request")
            stream.write(b"S")
            await stream.start_tls(tls)
            is_encrypted = True
        else:
            stream.write(b"N")
            await stream.wait_for_room()
        payload = await _read_sized(stream)
    if code == _CANCEL:  # older clients send it in the clear
        return CancelRequest(payload.int32(), payload.rest())
    if tls and not is_encrypted:
        raise PgError("28000", "This server requires TLS. Connect with sslmode=require or stricter.")
    if code >> 16 != _VERSION >> 16:
        raise PgError("0A000", "unsupported frontend protocol: this server speaks 3.0")
    try:
        startup = {name: payload.text() for name in iter(payload.text, "")}
    except PgError:
        raise _not_a_client() from None
    extensions = [name for name in startup if name.startswith("_pq_.")]
    if code != _VERSION or extensions:  # the client goes on in 3.0, and without them
        stream.write(message("v", _VERSION, len(extensions), *extensions))
    return startup


async def authenticate(stream: Stream, user: str, verifier: Verifier) -> None:
    """Check the client's password. An unknown user goes through the same steps, and fails at the same one."""
    stream.write(message("R", _MECHANISMS, "SCRAM-SHA-256", ""))
    payload = await _read_answer(stream)
    mechanism = payload.text()
    first = re.fullmatch(rb"([ny],,)(n=[^,]*,r=([^,]+)(?:,.*)?)", payload.value() or b"")
    if mechanism != "SCRAM-SHA-256" or not first:
        raise _not_a_client()
    header, opening, client_nonce = first.groups()
    nonce = client_nonce + b64encode(secrets.token_bytes(18))
    challenge = b"r=%b,s=%b,i=%d" % (nonce, b64encode(verifier.salt), _ITERATIONS)
    stream.write(message("R", _CHALLENGE, challenge))

    answer, _, proof = (await _read_answer(stream)).rest().rpartition(b",p=")
    is_for_this_login = answer.split(b",")[:2] == [b"c=" + b64encode(header), b"r=" + nonce]
    if not is_for_this_login or not re.fullmatch(rb"[A-Za-z0-9+/]{43}=", proof):
        raise _not_a_client()
    exchange = b",".join([opening, challenge, answer])
    if not verifier.accepts(b64decode(proof), exchange) or user != USER:
        raise PgError("28P01", f'password authentication failed for user "{user}"')
    stream.write(message("R", _SIGNATURE, b"v=" + b64encode(verifier.signature(exchange))))
    stream.write(message("R", _OK))


async def _read_answer(stream: Stream) -> Payload:
    if await stream.read(1) != b"p":
        raise _not_a_client()
    return await _read_sized(stream)


async def _read_sized(stream: Stream) -> Payload:
    size = int.from_bytes(await stream.read(4))
    if not 8 <= size <= LOGIN_BYTES:
        raise _not_a_client()
    return Payload(await stream.read(size - 4))


def _not_a_client() -> PgError:
    return PgError("08P01", "This is not a Postgres client's login.")


def _signed(key: bytes, data: bytes) -> bytes:
    return hmac.digest(key, data, "sha256")


def _normalised(password: str) -> str:
    """The password after SASLprep (RFC 4013), or as it is where that fails, as clients do."""
    mapped = "".join(" " if stringprep.in_table_c12(c) else "" if stringprep.in_table_b1(c) else c for c in password)
    text = unicodedata.normalize("NFKC", mapped)
    is_forbidden = any(unicodedata.category(c).startswith("C") or stringprep.in_table_a1(c) for c in text)
    if any(map(stringprep.in_table_d1, text)):  # written from right to left, it must be so throughout
        is_forbidden |= any(map(stringprep.in_table_d2, text)) or not all(
            map(stringprep.in_table_d1, text[0] + text[-1])
        )
    return password if is_forbidden or not text else text
