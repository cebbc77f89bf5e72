"""The `oddduck` command."""

import io
import sys
from typing import Any

import click

from oddduck.cli.exits import exit_statuses
from oddduck.cli.scan import scan
from oddduck.cli.sql import sql
from oddduck.server.command import serve


class _Commands(click.Group):
    def make_context(self, *arguments: Any, **options: Any) -> click.Context:
        with exit_statuses():
            return super().make_context(*arguments, **options)

    def invoke(self, ctx: click.Context) -> Any:
        with exit_statuses():
            return super().invoke(ctx)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="oddduck")
def main() -> None:
    """Find the rows that are wrong or odd, with the reason."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


main.add_command(scan)
main.add_command(sql)
main.add_command(serve)
