"""What clients may use up."""

from dataclasses import dataclass

LOGIN_SECONDS = 10.0
LOGIN_BYTES = 10_000
MESSAGE_BYTES = 1_000_000  # one statement, or the parameters of one
PREPARED_STATEMENTS = 1_000  # this and the next three are for each connection
PREPARED_BYTES = 8_000_000
OPEN_RESULTS = 16
SAVEPOINTS = 1_000


@dataclass(frozen=True)
class Limits:
    """The limits that the command line can change."""

    connections: int = 64
    statement_seconds: float = 300.0
    cache_megabytes: int = 1024
