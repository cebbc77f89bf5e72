"""Order statistics over many series that lie end to end in one array. Series i spans starts[i]:starts[i + 1]."""

import numpy as np

from oddduck.udfs.arrays import Floats, Ints
from oddduck.udfs.runtime.compiled import bare_kernel, bare_subroutine
from oddduck.udfs.runtime.selection import select

# A window is a sorted row of this many numbers, padded with infinity. A fixed width lets its update vectorise.
WINDOW = 32
WIDEST_REACH = (WINDOW - 1) // 2


@bare_subroutine
def _exchange(window: Floats, spare: Floats, leaving: float, entering: float) -> None:
    """Replace one value of a sorted window by another, without a branch. Infinity stands for no value."""
    for place in range(WINDOW):
        here, above = window[place], window[place + 1]
        spare[place + 1] = here if here < leaving else above
    for place in range(WINDOW):
        below, here = spare[place], spare[place + 1]
        lesser = here if here < entering else entering
        window[place] = below if below > lesser else lesser


@bare_kernel
def running_medians(
    values: Floats, starts: Ints, reaches: Ints, leave_out: bool, window: Floats, spare: Floats, medians: Floats
) -> None:
    """The median within each series' reach of each value; with `leave_out`, that of the others, or NaN.

    A reach beyond WIDEST_REACH is covered by taking every few values. A value between two of those gets the
    nearest point between their medians, so that a step stays sharp.
    """
    spare[0] = -np.inf
    for series in range(len(starts) - 1):
        start, stop = starts[series], starts[series + 1]
        stride = (reaches[series] + WIDEST_REACH - 1) // WIDEST_REACH
        reach = reaches[series] // stride * stride
        for place in range(WINDOW + 1):
            window[place] = np.inf
        held, previous = 0, 0.0
        for centre in range(start - reach, stop + stride - 1, stride):
            leaves, enters = centre - reach - stride >= start, centre + reach < stop
            leaving = values[centre - reach - stride] if leaves else np.inf
            entering = values[centre + reach] if enters else np.inf
            if leaves or enters:
                _exchange(window, spare, leaving, entering)
            held += int(enters) - int(leaves)
            if centre < start:
                continue
            lower, upper = (held - 1) // 2, held // 2
            if leave_out:
                lower, upper = max(held - 2, 0) // 2, (held - 1) // 2
                lower += int(window[lower] >= values[centre])
                upper += int(window[upper] >= values[centre])
            median = (window[lower] + window[upper]) / 2
            if centre < stop:
                medians[centre] = median if median < np.inf else np.nan
            for between in range(max(centre - stride + 1, start), min(centre, stop)):
                medians[between] = min(max(values[between], min(previous, median)), max(previous, median))
            previous = median


@bare_kernel
def running_means(values: Floats, starts: Ints, reach: int, means: Floats) -> None:
    """Fill in running means, with 0 beyond the ends. Each sum is made afresh, so that a huge value leaves no trace."""
    for series in range(len(starts) - 1):
        start, stop = starts[series], starts[series + 1]
        for centre in range(start, stop):
            total = 0.0
            for place in range(np.uint64(max(centre - reach, start)), np.uint64(min(centre + reach + 1, stop))):
                total += values[place]
            means[centre] = total / (2 * reach + 1)


@bare_kernel
def quantiles(values: Floats, starts: Ints, share: float, scratch: Floats, found: Floats) -> None:
    """Each series' quantile, leaving out NaN. A series longer than `scratch` is sampled."""
    golden = (5**0.5 - 1) / 2  # its multiples spread evenly, and keep step with no cycle
    for series in range(len(starts) - 1):
        start, length = starts[series], starts[series + 1] - starts[series]
        count = 0
        for draw in range(min(length, len(scratch))):
            turn = draw * golden
            value = values[start + (draw if length <= len(scratch) else int((turn - int(turn)) * length))]
            scratch[count] = value
            count += int(value == value)
        found[series] = select(scratch[:count], None, int(share * (count - 1) + 0.5)) if count else np.nan


@bare_kernel
def order_by_slot(slots: Ints, free: Ints, order: Ints) -> None:
    """A stable counting sort. `free` holds where each slot starts, and is used up."""
    for index in range(len(slots)):
        order[free[slots[index]]] = index
        free[slots[index]] += 1


@bare_kernel
def search(ascending: Floats, starts: Ints, series: Ints, wanted: Floats, found: Ints) -> None:
    for index in range(len(wanted)):
        low, high = starts[series[index]], starts[series[index] + 1]
        while low < high:
            middle = (low + high) // 2
            if ascending[middle] < wanted[index]:
                low = middle + 1
            else:
                high = middle
        found[index] = low
