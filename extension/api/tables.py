"""Lists what a database or workbook holds."""

import os

from oddduck.connection.workspace import workspace
from oddduck.files.file import File
from oddduck.files.reading import tables_in


def tables(source: str | os.PathLike[str] | File) -> list[File]:
    """Each table or sheet of a database or workbook, ready to be passed as `data`. Any other file is its only table."""
    with workspace() as space:
        return tables_in(space, source if isinstance(source, File) else File(source))
