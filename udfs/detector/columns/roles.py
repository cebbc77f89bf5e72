"""Settles from a sample what each column is: a magnitude, a label, context, or a position on a circle."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from oddduck.udfs.arrays import Bools, Floats
from oddduck.udfs.columns.column import SECONDS_PER_DAY, Kind
from oddduck.udfs.columns.roles import Role
from oddduck.udfs.detector.columns.distribution import FEWEST_FOR_SHAPE, Distribution
from oddduck.udfs.detector.columns.feature import Feature
from oddduck.udfs.detector.columns.hints import hints_of
from oddduck.udfs.detector.columns.placeholders import is_far_future, placeholders_of
from oddduck.udfs.detector.columns.reading import Reading
from oddduck.udfs.detector.columns.scales import circle_scale, line_scale
from oddduck.udfs.detector.rows import sorted_values
from oddduck.udfs.profile.tally import NumericTally, Tally

_MOST_ZEROS = 0.1  # more are a true pile, unless they stand clearly apart or the table writes 0 for unknown
_NARROW = 2.5  # large values over small ones, in a measure such as weight that is never near 0; fees range further
REFUND_SHARE = 0.01  # so many negative values are refunds or the like, not lost signs
_COMMON_SHARE = 0.3  # a value of so many rows is a population of its own
_COMMON_ZEROS = 0.005  # so many zeros are too, where logarithms would put them far from all else
_MOST_SCATTERED_CODES = 20  # a list of statuses is short
_UNEVEN = 20  # the longest step between codes, over the shortest
_MINUTES_PER_DAY, _DEGREES = 1440.0, 360.0
_WHY = {
    Role.EMPTY: "the sample holds no value",
    Role.CALENDAR: "it is a date or a part of one, so it is context",
    Role.TIME: "it is context for other columns, and odd in itself only when decades away",
    Role.FLAG: "its two values form peer groups",
    Role.CODE: "its whole numbers behave as codes, which have no magnitude",
    Role.CLOCK: "it is a time of day, which wraps at midnight",
    Role.ANGLE: "by its name and range it wraps at 360",
    Role.NUMBER: "it is a magnitude",
    Role.CATEGORY: "its values form peer groups",
    Role.KEY: "its values form peer groups",
    Role.IDENTIFIER: "only its form and its repeats are checked",
    Role.UNIQUE: "any repeat or NULL is an error",
    Role.FREE_TEXT: "only its form and its repeats are checked",
}


def features_of(
    readings: Sequence[Reading], raw: Sequence[Floats], tallies: Sequence[Tally | None], unsampled: int, rows: int
) -> list[Feature]:
    """Make each column's feature. Tallies count `rows` of all `per` groups; the sample lacks `unsampled` of its own."""
    shapes = [Distribution(sorted_values(values)) for values in raw]
    features = [_feature(index, *each) for index, each in enumerate(zip(readings, shapes, strict=True))]
    placeholders = _placeholders(features, shapes, tallies, raw)
    has_periods = sum(each.role is Role.TIME for each in features) > 1
    for index, (shape, tally) in enumerate(zip(shapes, tallies, strict=True)):
        feature, numbers = features[index], tally if isinstance(tally, NumericTally) else None
        if found := placeholders[index]:
            feature, shape = _with_placeholders(feature, shape, found, has_periods)
        if feature.role is Role.NUMBER:
            # Where all rows can settle the share of zeros, it does not change with the sample.
            is_whole_table = numbers and unsampled and unsampled + len(raw[index]) > 0.9 * rows and 0 not in found
            zero_share = numbers.zeros / numbers.present if numbers and is_whole_table else shape.share_of(0)
            feature = replace(feature, common=_common(feature, shape, zero_share), is_mirrored=_is_mirrored(shape))
        has_nulls = shapes[index].count < len(raw[index]) or bool(unsampled and tally and tally.present < rows)
        features[index] = replace(feature, has_nulls=True) if has_nulls else feature
    return features


def _placeholders(
    features: Sequence[Feature], shapes: Sequence[Distribution], tallies: Sequence[Tally | None], raw: Sequence[Floats]
) -> list[list[float]]:
    """Find each column's placeholders. A doubtful 0 is one where it comes with the sure 0s of other columns."""
    found = [_standing_apart(*each) for each in zip(features, shapes, tallies, strict=True)]
    zeros = {
        index: raw[index] == 0 for index, own in enumerate(found) if 0 in own and features[index].role is not Role.TIME
    }
    sure = [index for index, is_zero in zeros.items() if found[index][0] and is_zero.mean() <= _MOST_ZEROS]
    is_metric = sorted(each.role for each in features) == [Role.NUMBER, Role.TIME]  # its series knows its zeros
    for index, is_zero in zeros.items():
        others = Distribution(shapes[index].ordered[shapes[index].ordered != 0])
        is_narrow = 0 < others.quantile(0.95) < _NARROW * others.quantile(0.05)
        is_vouched = sum(is_zero[zeros[other]].mean() > (1 + is_zero.mean()) / 2 for other in sure) > 1
        if is_metric or not (index in sure or is_narrow or is_vouched):
            del found[index][0]
    return [list(own) for own in found]


def _standing_apart(feature: Feature, shape: Distribution, tally: Tally | None) -> dict[float, bool]:
    hints = hints_of(feature.name)
    if not (
        feature.is_measure or feature.role in (Role.TIME, Role.CALENDAR) or (feature.role is Role.CODE and hints.is_zip)
    ):
        return {}
    extremes = (tally.low, tally.high) if isinstance(tally, NumericTally) and not feature.reading.origin else ()
    found = placeholders_of(shape, feature.kind, filter(math.isfinite, extremes))
    if feature.scale.period or (hints.is_optional and feature.is_measure):
        found.pop(0, None)
    elif hints.is_size and feature.is_amount and _lacks_some(shape):
        found = dict(sorted({**found, 0.0: True}.items()))
    return found


def _lacks_some(shape: Distribution) -> bool:
    """Whether a few sizes are 0, although the others keep clear of it."""
    positive = shape.ordered[shape.ordered > 0]
    is_rare = 0 < shape.share_of(0) <= _MOST_ZEROS and len(positive) >= FEWEST_FOR_SHAPE
    return is_rare and bool(positive[len(positive) // 100] > max(np.median(positive) / 100, 5 * shape.step))


def _with_placeholders(
    feature: Feature, shape: Distribution, found: list[float], may_end_period: bool
) -> tuple[Feature, Distribution]:
    """Make a feature again without its placeholders, which would distort its role and scale."""
    is_end = feature.role is Role.TIME and (may_end_period or hints_of(feature.name).is_end)
    open_codes = [each for each in found if is_end and is_far_future(each)]
    rest = Distribution(shape.ordered[~np.isin(shape.ordered, found)])
    wrong = tuple(each for each in found if each not in open_codes)
    return replace(
        _feature(feature.index, feature.reading, rest), placeholders=wrong, open_codes=tuple(open_codes)
    ), rest


def _feature(index: int, reading: Reading, shape: Distribution) -> Feature:
    role = _role(reading, shape)
    why = "roles says so" if reading.is_given else _WHY[role]
    feature = Feature(index, reading, role, why, is_constant=len(shape.distinct) == 1)
    if not shape.count or not (feature.is_measure or role in (Role.TIME, Role.CALENDAR, Role.FLAG)):
        return feature
    step = _step(reading, role, shape)
    if role is Role.ANGLE:
        scale = circle_scale(shape.ordered, _DEGREES, is_hhmm=False)
    elif role is Role.CLOCK:
        is_hhmm = reading.kind is not Kind.TIME
        scale = circle_scale(shape.ordered, _MINUTES_PER_DAY if is_hhmm else SECONDS_PER_DAY, is_hhmm)
    else:
        scale = line_scale(shape.ordered, step, may_bend=role is Role.NUMBER and shape.count >= FEWEST_FOR_SHAPE)
    hints = hints_of(reading.field.name)
    is_level = hints.is_signed or hints.degrees or is_year(reading, shape.ordered)
    is_amount = role is Role.NUMBER and shape.quantile(2 * REFUND_SHARE) >= 0 and not is_level
    spread = float(f"{shape.quantile(0.95) - shape.quantile(0.05):.2g}")  # a model is to hold no row's value
    return replace(feature, scale=scale, step=step, decimals=shape.decimals, spread=spread, is_amount=is_amount)


def _role(reading: Reading, shape: Distribution) -> Role:
    if not shape.count:
        return Role.EMPTY
    if reading.is_given:
        return reading.role
    if reading.kind is Kind.TEXT:
        return Role.CATEGORY if reading.role is Role.CONSTANT else reading.role
    if reading.role in (Role.KEY, Role.IDENTIFIER):
        return _role_of_named_key(reading, shape)
    by_type = {Kind.BOOLEAN: Role.FLAG, Kind.DATE: Role.TIME, Kind.TIMESTAMP: Role.TIME, Kind.TIME: Role.CLOCK}
    return by_type.get(reading.kind) or _role_of_numbers(reading, shape)


def _role_of_named_key(reading: Reading, shape: Distribution) -> Role:
    is_exact = shape.lies_within(-(2.0**40), 2.0**40)  # a longer integer's code may be a hash
    if is_exact and (shape.decimals != 0 or (shape.is_bell_shaped and len(shape.distinct) < shape.count)):
        return Role.NUMBER
    repeats = 2 * len(shape.distinct) < shape.count
    return Role.KEY if repeats else reading.role


def _role_of_numbers(reading: Reading, shape: Distribution) -> Role:
    """Choose the first role that fits a column of numbers. Its name only suggests one."""
    hints, is_integer = hints_of(reading.field.name), reading.kind is Kind.INTEGER
    is_whole = reading.kind is not Kind.INTERVAL and shape.decimals == 0
    if hints.is_angle and shape.lies_within(0, _DEGREES) and not shape.lies_within(0, 270):
        return Role.ANGLE
    if hints.legal and is_whole and shape.lies_within(*hints.legal):
        return Role.CALENDAR
    if hints.is_clock and is_whole and _is_hhmm(shape):
        return Role.CLOCK
    if is_whole and _is_packed_date(shape):
        return Role.CALENDAR
    is_zip = hints.is_zip and 10_000 <= shape.quantile(0.5) < 100_000
    if is_whole and (is_zip or ((hints.is_code or hints.is_key) and not shape.is_bell_shaped)):
        return Role.CODE
    if is_whole and (_is_serial(shape) or _is_row_id(reading, shape)):
        return Role.IDENTIFIER
    if len(shape.distinct) == 2 and (shape.distinct.tolist() == [0, 1] or _frequent(shape).all()):
        return Role.FLAG
    return Role.CODE if is_integer and (_is_scattered(shape) or shape.is_numbering) else Role.NUMBER


def _is_hhmm(shape: Distribution) -> bool:
    spans_the_day = shape.lies_within(0, 2400) and not shape.lies_within(0, 1200)
    return spans_the_day and shape.strays > 0 and int(np.count_nonzero(shape.ordered % 100 >= 60)) <= shape.strays


def _is_packed_date(shape: Distribution) -> bool:
    """Whether the numbers are dates written as 20181231, or months as 201812."""
    for size in (100, 1):
        if shape.lies_within(180001 * size, 220000 * size):
            months, days = shape.ordered // size % 100, shape.ordered % size
            return int(np.count_nonzero((months < 1) | (months > 12) | (days > 31))) <= shape.strays
    return False


def _is_serial(shape: Distribution) -> bool:
    """Whether the numbers are serial ones: long, seldom repeated, and different only in their last digits."""
    low, high = shape.quantile(0.25), shape.quantile(0.75)
    seldom_repeat = len(shape.distinct) >= max(0.8 * shape.count, 3 * FEWEST_FOR_SHAPE)
    return seldom_repeat and 0 < high - low < min(low / 100, 10 * shape.count) and not shape.is_bell_shaped


def _is_row_id(reading: Reading, shape: Distribution) -> bool:
    """Whether the numbers identify rows: they never repeat, and count the rows or have a name such as PID."""
    is_named = reading.field.name.endswith("ID")
    is_run = bool(np.ptp(shape.distinct) < shape.count)
    return len(shape.distinct) == shape.count >= FEWEST_FOR_SHAPE and (is_named or (is_run and bool(reading.notation)))


def _frequent(shape: Distribution) -> Bools:
    return shape.copies >= max(5, shape.strays)


def _is_scattered(shape: Distribution) -> bool:
    """Whether the column has a few values at very uneven steps, such as 200, 201, 404 and 500."""
    if len(shape.distinct) > 2 * _MOST_SCATTERED_CODES or shape.copies.min() < 3:
        return False
    is_frequent = _frequent(shape)
    codes = shape.distinct[is_frequent]
    if not 3 <= len(codes) <= _MOST_SCATTERED_CODES or shape.copies[~is_frequent].sum() > 2 * shape.strays:
        return False
    return bool(codes[0] > 0 and np.diff(codes).max() >= _UNEVEN * np.diff(codes).min())


def _step(reading: Reading, role: Role, shape: Distribution) -> float:
    if role is Role.TIME:
        tick = SECONDS_PER_DAY if reading.kind is Kind.DATE else 1.0
        return float(np.diff(shape.distinct).min(initial=SECONDS_PER_DAY).clip(tick))
    return 1.0 if role is Role.CALENDAR or is_year(reading, shape.ordered) else shape.step


def is_year(reading: Reading, ordered: Floats) -> bool:
    middle = ordered[len(ordered) // 2]
    return hints_of(reading.field.name).is_year and middle.is_integer() and 1000 <= middle <= 2200


def _is_mirrored(shape: Distribution) -> bool:
    """Whether negative values are frequent, and of the size of positive ones, as refunds are."""
    ordered = shape.ordered
    negative, positive = ordered[: np.searchsorted(ordered, 0)], ordered[np.searchsorted(ordered, 0, "right") :]
    if not max(REFUND_SHARE * shape.count, 2) <= len(negative) <= len(positive) / 2:
        return False
    size, skipped = -negative[len(negative) // 2], len(positive) // 5
    return bool(positive[skipped] <= size <= positive[-1 - skipped // 2] and negative[0] < negative[-1])


def _common(feature: Feature, shape: Distribution, zero_share: float) -> float:
    if shape.count < FEWEST_FOR_SHAPE or len(shape.distinct) < 2:
        return math.nan
    if zero_share >= max(5 / shape.count, _COMMON_ZEROS if feature.scale.is_heavy else _COMMON_SHARE):
        return 0.0
    mode_rows = shape.copies[shape.mode]
    # Beside a value that nearly all rows have, the others are no population, but strays.
    has_rest = shape.count - mode_rows >= max(FEWEST_FOR_SHAPE, shape.count / 8)
    is_rescaled_zero = shape.mode == 0 and shape.decimals is None  # standardising or a logarithm has moved it
    is_common = mode_rows > _COMMON_SHARE * shape.count and (has_rest or is_rescaled_zero)
    return shape.distinct.item(shape.mode) if is_common else math.nan
