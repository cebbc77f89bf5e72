"""What `scan` prints: the count of flagged rows, the oddest rows, and the columns left out."""

from collections import defaultdict

import click

from oddduck.cli.table import BATCH_ROWS, Table, fitted, printable, terminal_width
from oddduck.reporting.profile import ColumnRole, counted
from oddduck.udfs.columns.selection import folded
from oddduck.udfs.sqlgen.literals import quoted
from oddduck.workspace import Workspace

_WIDEST_NAME = 22
_NAMES_SHOWN = 12


def print_heading(table: str, is_first: bool) -> None:
    click.secho(("" if is_first else "\n") + f"== {printable(table)}", bold=True)


def print_summary(space: Workspace, source: str, result: str, top: int | None) -> int:
    rows = space.value(f"SELECT count(*) FROM {source}")
    [(flagged, kept, worst_rank)] = space.rows(
        f"SELECT count(*) FILTER (is_outlier), count(*), max(outlier_rank) FILTER (is_outlier) FROM {result}"
    )
    may_be_more = top is not None and flagged and kept < rows and (flagged == kept or worst_rank >= top)
    found = f"{'At least ' if may_be_more else ''}{flagged:,}" if flagged else "None"
    click.secho(f"{found} of {counted(rows, 'row')} flagged{' (*)' if flagged else ''}.", bold=True)
    return flagged


def print_rows(space: Workspace, best: str, names: list[str], per: tuple[str, ...], top: int) -> None:
    """At most `top` rows of each group, however many tie with the last."""
    if (width := terminal_width()) and width < 100:
        names = names[:1] if width < 80 else names[:2]
    known = {folded(name): name for name in space.types(best)}
    names = list(dict.fromkeys([*(known[folded(name)] for name in per), *names]))
    cells = [
        "coalesce(outlier_rank::VARCHAR, '')",
        "coalesce(printf(if(abs(outlier_score) < 1e6, '%.1f', '%.3g'), outlier_score), '')"
        " || if(is_outlier, ' *', '  ')",
        *(f"coalesce(left({quoted(name)}::VARCHAR, 100), 'NULL')" for name in names),
        "coalesce(outlier_reason, '')",
    ]
    groups = f"PARTITION BY {', '.join(map(quoted, per))}" if per else ""
    shown = best
    if top:
        shown = f"""(FROM (SELECT *, row_number() OVER () AS __oddduck_place FROM {best})
            QUALIFY row_number() OVER ({groups} ORDER BY __oddduck_place) <= {top} ORDER BY __oddduck_place)"""
    unshown = space.value(f"SELECT count(*) FROM {best}")
    batches = space.connection.sql(f"SELECT {', '.join(cells)} FROM {shown}").to_arrow_reader(BATCH_ROWS)
    table = None
    for batch in batches:
        columns = [column.to_pylist() for column in batch.columns]
        unshown -= len(batch)
        if table is None:
            is_longer = len(batch) == BATCH_ROWS  # so later ranks and numbers need more room
            room = ["0" * 9] if is_longer else []
            table = Table(
                [
                    fitted("rank", columns[0] + room, is_number=True),
                    fitted("score  ", columns[1], is_number=True),
                    *(
                        fitted(name, values + room, most=_WIDEST_NAME)
                        for name, values in zip(names, columns[2:], strict=False)
                    ),
                    fitted("reason", columns[-1], most=60),
                ]
            )
            click.echo()
            table.print_header()
        lines = zip(table.lines(columns), columns[1], strict=True)
        click.echo("\n".join(click.style(line, dim=not score.endswith("*") or None) for line, score in lines))
    if unshown:
        click.secho(f"... and {counted(unshown, 'more row')} of the same rank.", dim=True)


def print_left_out(roles: list[ColumnRole]) -> None:
    by_role = defaultdict(list)
    for each in roles:
        if not each.is_used:
            by_role[each.role].append(printable(each.name))
    if by_role:
        click.echo()
    for role, names in by_role.items():
        more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
        click.echo(f"Left out ({role}): {', '.join(names[:_NAMES_SHOWN])}{more}")
