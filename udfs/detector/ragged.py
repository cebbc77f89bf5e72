"""Lists of unequal length, kept end to end in one array. An entry's owner is the number of its list."""

import numpy as np

from oddduck.udfs.arrays import Array, Ints

NONE = -1  # pads a short list, and stands for an index that there is not


def starts_of(lengths: Array) -> Ints:
    """Where each list starts, and then where the last ends."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def entries(firsts: Ints, lengths: Ints) -> tuple[Ints, Ints]:
    """For every entry of the lists that start at `firsts`: its owner, and its index."""
    owners = np.repeat(np.arange(len(lengths)), lengths)
    return owners, np.arange(len(owners)) + (firsts - starts_of(lengths)[:-1])[owners]


def places_of(owners: Ints) -> Ints:
    """Each entry's place in its list. The owners must ascend."""
    return np.arange(len(owners)) - starts_of(np.bincount(owners))[owners]


def padded(owners: Ints, items: Ints, count: int, most: int) -> Ints:
    """[owner, place]: the first `most` items of each of `count` owners, which may come in any order."""
    order = np.argsort(owners, kind="stable")
    places = places_of(owners[order])
    table = np.full((count, min(places.max(initial=0) + 1, most)), NONE)
    table[owners[order[places < most]], places[places < most]] = items[order[places < most]]
    return table


def alike(*keys: Array) -> list[Ints]:
    """The indices that agree in every key, for each combination that occurs. Such lists can be stacked."""
    order = np.lexsort(keys[::-1])
    differs = np.any([np.diff(key[order]) for key in keys], axis=0)
    return np.split(order, np.flatnonzero(differs) + 1) if len(order) else []


def picked(table: Array, places: Array) -> Array:
    """From each row of a table, the entry at its place or at each of its places. One outside gives the nearest."""
    firsts = np.arange(0, table.size, table.shape[1])
    return table.take((np.minimum(np.maximum(places, 0), table.shape[1] - 1).T + firsts).T)
