"""Finds the k-th least of some numbers without sorting them."""

import numpy as np

from oddduck.udfs.arrays import Array
from oddduck.udfs.runtime.compiled import bare_kernel


@bare_kernel
def select(keys: Array, followers: Array | None, k: int) -> float:
    """Move the k-th least key, counted from 0, to keys[k], with no greater one before it; and return it.

    `followers` move with their keys. This is quickselect, without a branch in its inner loop.
    """
    low, high, takes_equals, pivot = 0, len(keys), False, keys[0]
    while high - low > 1:
        if not takes_equals:
            first, middle, last = keys[low], keys[(low + high) // 2], keys[high - 1]
            pivot = max(min(first, middle), min(max(first, middle), last))
        front = np.uint64(low)
        for index in range(np.uint64(low), np.uint64(high)):
            key = keys[index]
            keys[index], keys[front] = keys[front], key
            if followers is not None:
                followers[index], followers[front] = followers[front], followers[index]
            front += np.uint64((not key > pivot) if takes_equals else key < pivot)
        cut = int(np.int64(front))
        if k >= cut:
            low, takes_equals = cut, cut == low  # with nothing below the pivot, its copies go next
        elif takes_equals:
            break
        else:
            high = cut
    return keys[k]
