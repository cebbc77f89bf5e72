"""Asks the rest of the row whether a rare name is a slip. A town in another state than its namesake is not."""

from dataclasses import dataclass

import numpy as np

from oddduck.udfs.arrays import Bools, Floats, Words
from oddduck.udfs.detector.columns.feature import FEWEST_FOR_RULES, LABELS, Feature
from oddduck.udfs.detector.counts import keys_of, twins_of
from oddduck.udfs.detector.rows import Sample

_SELDOM = 0.25  # of the pairs of strangers
_LEAST_KAPPA = 0.4  # Cohen's: how much of the way from chance to always such pairs agree in the other column


@dataclass(frozen=True, eq=False)
class Witness:
    """A column that tends to go with the labels of another."""

    feature: Feature
    labels: Words  # the keys of those that the sample has
    pairs: Words  # the keys of a label and a value that it is seen with
    is_telling: bool  # strangers seldom agree in it, as they do in sex

    def testimony(self, meant: Floats, values: Floats) -> tuple[Bools, Bools]:
        """Whether rows with these values are like those of the labels that they may mean, and whether unlike."""
        is_known = np.isin(keys_of([meant]), self.labels) & ~np.isnan(values)
        is_like = is_known & np.isin(keys_of([meant, values]), self.pairs)
        return is_like & self.is_telling, is_known & ~is_like


def witness_for(sample: Sample, feature: Feature) -> Witness | None:
    """Find the label that best goes with a column's."""
    codes = sample.raw[feature.index]
    firsts, seconds = twins_of(keys_of([codes]))
    others = [each for each in sample.of_role(*LABELS) if each is not feature]
    if len(firsts) < FEWEST_FOR_RULES or not others:
        return None

    def kappa(other: Feature) -> float:
        ones, followers = sample.raw[other.index][firsts], sample.raw[other.index][seconds]
        by_chance = np.mean(ones == followers[::-1])
        return float((np.mean(ones == followers) - by_chance) / (1.001 - by_chance))

    # A column that merely repeats this one repeats its slips too.
    kappas = {each: kappa(each) for each in others if np.mean(sample.raw[each.index] == codes) < 0.5}
    best = max(kappas, key=kappas.__getitem__, default=None)
    if best is None or kappas[best] < _LEAST_KAPPA:
        return None
    values = sample.raw[best.index]
    is_telling = bool(np.mean(values == values[::-1]) < _SELDOM)
    return Witness(best, np.unique(keys_of([codes])), np.unique(keys_of([codes, values])), is_telling)
