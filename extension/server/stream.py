"""A client's socket, which refuses an oversized message before it holds it."""

from pg_mimic import messages
from pg_mimic.errors import PgError
from pg_mimic.stream import PgStream

from oddduck.server import limits

_SKIP_BYTES = 1 << 16
# Takes the place of an oversized message, which then fails as a statement does: the connection goes on.
SKIPPED = b"skipped"


class Stream(PgStream):
    is_logged_in = False

    def is_gone(self) -> bool:
        # `at_eof` stays false while messages that the client sent before leaving are unread.
        return self.reader._eof or self.writer.is_closing()

    def has_unread_bytes(self) -> bool:
        return bool(self.reader._buffer)

    def write_error(self, error: PgError, severity: str = "ERROR") -> None:
        fields = {"S": severity, "V": severity, "C": error.sqlstate, "M": error.message}
        self.write(messages.make_error_response(fields))

    async def _read_exactly(self, n: int) -> bytes:
        if not self.is_logged_in and n > limits.LOGIN_BYTES:
            raise PgError("08P01", "This is not a Postgres client's login.")
        if n <= limits.MESSAGE_BYTES:
            return await super()._read_exactly(n)
        for start in range(0, n, _SKIP_BYTES):
            await super()._read_exactly(min(_SKIP_BYTES, n - start))
        return SKIPPED
