"""What `scan` prints: the findings, the oddest rows, and the columns left out."""

import re
import shlex
from collections import Counter, defaultdict

import click

from oddduck.cli.table import INDENT, Table, packed, printable, terminal_width, wrapped
from oddduck.scanning.outcome import Finding, Scanned, counted
from oddduck.scanning.roles import naming_columns
from oddduck.udfs.sqlgen.literals import quoted

_FINDINGS_SHOWN = 20  # however few rows are asked for
_NAMES_SHOWN = 12
_LONGEST_RULE = 200  # a longer one explains nothing at a glance; outlier_findings has it
_KEYS_SHOWN = 10  # of one finding's accept_keys
_COLOURS = {"error": "red", "warning": "yellow"}
_SQL_WORD = re.compile(r"""(?:'[^']*'|"[^"]*"|\S)+""")


def print_scanned(scanned: Scanned, top: int, with_rows: bool) -> None:
    """Print one table's outcome. A `top` of 0 leaves nothing out."""
    rows = counted(scanned.space.value(f"SELECT count(*) FROM {scanned.loaded.table}"), "row")
    summary = f"{scanned.flagged:,} of {rows} flagged (*), in {counted(len(scanned.findings), 'finding')}."
    click.secho(wrapped(summary if scanned.flagged else f"None of {rows} flagged."), bold=True)
    shown = scanned.findings[: max(top, _FINDINGS_SHOWN) if top else None]
    for finding in shown:
        _print_finding(finding, _KEYS_SHOWN if top else None)
    if unshown := len(scanned.findings) - len(shown):
        click.echo("\n" + wrapped(f"... and {counted(unshown, 'more finding')}, which --top 0 lists."))
    if slight := Counter(each.severity for each in scanned.unlisted):
        amounts = " and ".join(counted(count, severity) for severity, count in slight.items())
        click.echo("\n" + wrapped(f"Also {amounts}, which --min-severity {list(slight)[-1]} lists."))
    if with_rows:
        _print_rows(scanned, top)
    _print_left_out(scanned)


def _print_finding(finding: Finding, most_keys: int | None) -> None:
    """Print its key, severity and summary, its rule, and the arguments that accept it."""
    click.secho(f"\n{wrapped(finding.key)}", bold=True)
    label, rule = f"{finding.severity}:", finding.rule
    told = wrapped(f"{label} {finding.summary}", INDENT)
    click.echo(told.replace(label, click.style(label, fg=_COLOURS.get(finding.severity)), 1))
    if rule and (len(rule) <= _LONGEST_RULE or finding.key.startswith("keys: orphan")):
        _print_code(_SQL_WORD.findall(f"WHERE {printable(rule)}"))
    shown = finding.accept_keys[:most_keys]
    _print_code([f"--accept {_shell_word(each)}" for each in shown], continuation=" \\")
    if unshown := len(finding.accept_keys) - len(shown):
        click.secho(wrapped(f"... and {counted(unshown, 'more key')}, which --top 0 lists.", INDENT), dim=True)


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


def best_rows(result: str, top: int) -> str:
    """A query for the rows that `top` keeps, best first. Rows that tie keep their order."""
    wanted = f"outlier_rank <= {top} AND outlier_score > 0" if top else "true"
    return f"""SELECT * EXCLUDE (__oddduck_place) FROM (SELECT *, row_number() OVER () AS __oddduck_place FROM {result})
        WHERE {wanted} ORDER BY outlier_rank NULLS LAST, outlier_score DESC, __oddduck_place"""


def _print_rows(scanned: Scanned, top: int) -> None:
    """Print at most `top` rows of each group, however many tie. A crowd of like, unflagged rows is left out."""
    space, per = scanned.space, [each.name for each in scanned.judgement.model.per]
    types, secrets = space.types(scanned.loaded.table), scanned.secrets
    names = naming_columns(scanned.roles, {name: types[name] for name in types if name not in secrets})
    if (width := terminal_width()) and width < 100:
        names = names[:1] if width < 80 else names[:2]
    names = list(dict.fromkeys([*per, *names]))
    cells = [
        "coalesce(outlier_rank::VARCHAR, '')",
        "coalesce(printf(if(abs(outlier_score) < 1e6, '%.1f', '%.3g'), outlier_score), '')"
        " || if(is_outlier, ' *', '  ')",
        *(f"coalesce(left({quoted(name)}::VARCHAR, 100), 'NULL')" for name in names),
        "coalesce(outlier_reason, '')",
    ]
    groups = f"PARTITION BY {', '.join(map(quoted, per))}" if per else ""
    shown = best = space.view(best_rows(scanned.result, top))
    if top:
        shown = f"""(FROM (SELECT *, row_number() OVER () AS __oddduck_place FROM {best})
            QUALIFY row_number() OVER ({groups} ORDER BY __oddduck_place) <= {top}
                AND (is_outlier OR count(*) OVER ({groups} ORDER BY outlier_rank) <= {top})
            ORDER BY __oddduck_place)"""
    texts = space.connection.sql(f"SELECT {', '.join(cells)} FROM {shown}").to_arrow_table()
    if not len(texts):
        return
    texts = texts.rename_columns(["rank", "score  ", *names, "reason"])
    table = Table(texts, [True, True, *(False for _ in names), False], ends_in_sentences=True)
    click.echo()
    table.print_header()
    scores = iter(texts[1].to_pylist())
    for lines in table.batches():
        click.echo("\n".join(click.style(line, dim=not next(scores).endswith("*") or None) for line in lines))
    if unshown := space.value(f"SELECT count(*) FROM {best}") - len(texts):
        click.secho(f"... and {counted(unshown, 'more row')} in a tie.", dim=True)


def _print_left_out(scanned: Scanned) -> None:
    """Print the unused columns, but for those with a finding, such as an identifier that repeats."""
    in_findings = {name for finding in scanned.findings for name in finding.columns}
    by_role = defaultdict(list)
    for each in scanned.roles:
        if not each.is_used and each.name not in in_findings:
            by_role[each.role].append(each.name)
    if by_role:
        click.echo()
    for role, names in by_role.items():
        more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
        click.echo(wrapped(f"Left out ({role}): {', '.join(names[:_NAMES_SHOWN])}{more}"))
