"""How many rows have each label: the usual ones, and the finding's."""

from collections import Counter
from collections.abc import Sequence

from oddduck.connection.workspace import Workspace
from oddduck.reporting.charts.shapes import Count, Counts, Said
from oddduck.reporting.wording import plain_sentence, shown
from oddduck.udfs.detector.exhibits import Majority
from oddduck.udfs.sqlgen.literals import identifier

_MOST_USUAL = 3
_MOST_MARKED = 4


def counts(space: Workspace, result: str, alike: Sequence[Said]) -> Counts:
    example = alike[0]
    cell, majority, own = example.cell, example.clause.exhibit, example.row.text(example.cell)
    meant = majority.label if isinstance(majority, Majority) and majority.is_value else None
    texts = Counter(each.row.text(cell) for each in alike)
    chosen = sorted(texts, key=lambda text: (text != own, -texts[text]))[:_MOST_MARKED]
    marks = _with_rest([Count(shown(cell, text, meant), texts[text]) for text in chosen], len(alike))
    if isinstance(majority, Majority):
        label = shown(cell, meant, own) if majority.is_value else plain_sentence(majority.label)
        return Counts(example, [Count(label, majority.rows, majority.is_value)], marks, majority.legend)
    peers = f"FROM {result} WHERE NOT is_outlier AND {example.peers}"
    # Other values may identify people, and are not named.
    most = _MOST_USUAL if cell.is_label and not cell.is_private else 0
    found = space.rows(
        f"SELECT {identifier(cell.field)}::VARCHAR, count(*) {peers} GROUP BY 1 ORDER BY 2 DESC, 1 ASC LIMIT {most}"
    )
    usual = [Count(shown(cell, text), rows) for text, rows in found]
    return Counts(example, _with_rest(usual, space.value(f"SELECT count(*) {peers}")), marks)


def _with_rest(named: list[Count], rows: int) -> list[Count]:
    rest = rows - sum(each.rows for each in named)
    return [*named, Count("other values" if named else "unflagged rows", rest, False)] if rest else named
