"""What `scan` prints: the findings, the oddest rows, and the columns left out."""

import re
import shlex
from collections import Counter, defaultdict

import click

from oddduck.api.orphans import ORPHAN
from oddduck.cli.table import BATCH_ROWS, INDENT, Table, fitted, packed, printable, terminal_width, wrapped
from oddduck.connection.workspace import Workspace
from oddduck.reporting.profile import counted
from oddduck.reporting.scanned import Scanned
from oddduck.udfs.columns.selection import folded
from oddduck.udfs.sqlgen.literals import quoted

_WIDEST_NAME = 22
_NAMES_SHOWN = 12
_LONGEST_RULE = 200  # a longer one explains nothing at a glance; outlier_findings has it
_KEYS_SHOWN = 10  # of one finding's accept_keys
_COLOURS = {"error": "red", "warning": "yellow"}
_SQL_WORD = re.compile(r"""(?:'[^']*'|"[^"]*"|\S)+""")


def print_heading(table: str, is_first: bool) -> None:
    click.secho(("" if is_first else "\n") + wrapped(f"== {table}"), bold=True)


def print_summary(scanned: Scanned) -> None:
    rows = counted(scanned.space.value(f"SELECT count(*) FROM {scanned.loaded.table}"), "row")
    findings = scanned.space.value(f"SELECT count(*) FROM {scanned.findings}")
    if not scanned.flagged:
        click.secho(f"None of {rows} flagged.", bold=True)
        return
    click.secho(wrapped(f"{scanned.flagged:,} of {rows} flagged (*), in {counted(findings, 'finding')}."), bold=True)


def print_findings(scanned: Scanned, most: int | None) -> None:
    """Print each finding's key, severity and summary, its rule, and the arguments that accept it."""
    findings = scanned.space.rows(f"SELECT finding, severity, summary, rule, accept_keys FROM {scanned.findings}")
    for key, severity, summary, rule, accept_keys in findings[:most]:
        click.secho(f"\n{wrapped(key)}", bold=True)
        label = f"{severity}:"
        told = wrapped(f"{label} {summary}", INDENT)
        click.echo(told.replace(label, click.style(label, fg=_COLOURS.get(severity)), 1))
        if rule and (len(rule) <= _LONGEST_RULE or key.startswith(ORPHAN)):
            _print_code(_SQL_WORD.findall(f"WHERE {printable(rule)}"))
        shown = accept_keys[: most and _KEYS_SHOWN]
        _print_code([f"--accept {_shell_word(each)}" for each in shown], continuation=" \\")
        if unshown := len(accept_keys) - len(shown):
            click.secho(wrapped(f"... and {counted(unshown, 'more key')}, which --top 0 lists.", INDENT), dim=True)
    if most and findings[most:]:
        click.echo("\n" + wrapped(f"... and {counted(len(findings[most:]), 'more finding')}, which --top 0 lists."))


def print_unlisted(scanned: Scanned) -> None:
    """Count the findings that are too slight for --min-severity."""
    counts = Counter(severity for (severity,) in scanned.space.rows(f"SELECT severity FROM {scanned.unlisted}"))
    if counts:
        amounts = " and ".join(counted(count, severity) for severity, count in counts.items())
        click.echo("\n" + wrapped(f"Also {amounts}, which --min-severity {list(counts)[-1]} lists."))


def _print_code(words: list[str], continuation: str = "") -> None:
    """Print what is to be pasted, breaking its lines only between these words."""
    width = terminal_width()
    lines = packed(words, width and width - len(INDENT + continuation))
    click.secho(f"{continuation}\n".join(INDENT + line for line in lines), dim=True)


def _shell_word(text: str) -> str:
    """Quote text for a shell, in the most readable way that keeps it whole."""
    if printable(text) != text:
        escaped = (each if each == printable(each) and each not in "\\'" else _byte_escapes(each) for each in text)
        return f"$'{''.join(escaped)}'"
    return f'"{text}"' if "'" in text and not re.search(r'["$`\\!]', text) else shlex.quote(text)


def _byte_escapes(character: str) -> str:
    return "".join(f"\\{byte:03o}" for byte in character.encode())


def print_rows(space: Workspace, best: str, names: list[str], per: tuple[str, ...], top: int) -> None:
    """Print at most `top` rows of each group, however many tie. A crowd of like, unflagged rows is left out."""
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
                ],
                ends_in_sentences=True,
            )
            click.echo()
            table.print_header()
        lines = zip(table.lines(columns), columns[1], strict=True)
        click.echo("\n".join(click.style(line, dim=not score.endswith("*") or None) for line, score in lines))
    if unshown and table:
        click.secho(f"... and {counted(unshown, 'more row')} in a tie.", dim=True)


def print_left_out(scanned: Scanned) -> None:
    """Print the unused columns, but for those with a finding, such as an identifier that repeats."""
    in_findings = {name for (name,) in scanned.space.rows(f'SELECT unnest("columns") FROM {scanned.findings}')}
    by_role = defaultdict(list)
    for each in scanned.roles:
        if not each.is_used and each.name not in in_findings:
            by_role[each.role].append(each.name)
    if by_role:
        click.echo()
    for role, names in by_role.items():
        more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
        click.echo(wrapped(f"Left out ({role}): {', '.join(names[:_NAMES_SHOWN])}{more}"))
