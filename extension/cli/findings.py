"""What `scan` prints: the findings, the oddest rows, and the columns left out."""

import textwrap
from collections import defaultdict

import click

from oddduck.api.scanning import Scanned
from oddduck.cli.table import BATCH_ROWS, Table, fitted, printable, terminal_width
from oddduck.reporting.profile import counted
from oddduck.udfs.columns.selection import folded
from oddduck.udfs.sqlgen.literals import quoted
from oddduck.workspace import Workspace

_WIDEST_NAME = 22
_NAMES_SHOWN = 12
_LONGEST_RULE = 200  # a longer one explains nothing at a glance; outlier_findings has it
_INDENT = "    "


def print_heading(table: str, is_first: bool) -> None:
    click.secho(("" if is_first else "\n") + f"== {printable(table)}", bold=True)


def print_summary(scanned: Scanned) -> None:
    rows = counted(scanned.space.value(f"SELECT count(*) FROM {scanned.loaded.table}"), "row")
    findings = scanned.space.value(f"SELECT count(*) FROM {scanned.findings}")
    if not scanned.flagged:
        click.secho(f"None of {rows} flagged.", bold=True)
        return
    click.secho(f"{scanned.flagged:,} of {rows} flagged (*), in {counted(findings, 'finding')}.", bold=True)


def print_findings(scanned: Scanned, most: int | None) -> None:
    """Each key is whole and alone on its line, ready for --accept."""
    findings = scanned.space.rows(f"SELECT finding, summary, rule FROM {scanned.findings}")
    width = terminal_width()
    for key, summary, rule in findings[:most]:
        click.secho(f"\n{printable(key)}", bold=True)
        lines = textwrap.wrap(printable(summary), max(width - len(_INDENT), 20)) if width else [printable(summary)]
        click.echo("\n".join(_INDENT + line for line in lines))
        if rule and len(rule) <= _LONGEST_RULE:
            click.secho(f"{_INDENT}WHERE {printable(rule)}", dim=True)
    if most and findings[most:]:
        click.echo(f"\n... and {counted(len(findings[most:]), 'more finding')}, which --top 0 lists.")


def print_rows(space: Workspace, best: str, names: list[str], per: tuple[str, ...], top: int) -> None:
    """At most `top` rows of each group, however many tie. A crowd of like rows that are not flagged is left out."""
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
            QUALIFY row_number() OVER ({groups} ORDER BY __oddduck_place) <= {top}
                AND (is_outlier OR count(*) OVER ({groups} ORDER BY outlier_rank) <= {top})
            ORDER BY __oddduck_place)"""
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
    if unshown and table:
        click.secho(f"... and {counted(unshown, 'more row')} in a tie.", dim=True)


def print_left_out(scanned: Scanned) -> None:
    """An identifier or free text may still have a finding, such as a repeat."""
    in_findings = {name for (name,) in scanned.space.rows(f'SELECT unnest("columns") FROM {scanned.findings}')}
    by_role = defaultdict(list)
    for each in scanned.roles:
        if not each.is_used and each.name not in in_findings:
            by_role[each.role].append(printable(each.name))
    if by_role:
        click.echo()
    for role, names in by_role.items():
        more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
        click.echo(f"Left out ({role}): {', '.join(names[:_NAMES_SHOWN])}{more}")
