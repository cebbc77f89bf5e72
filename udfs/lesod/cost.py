"""What scoring the reference rows against each other will take, known before any of it is done."""

from oddduck.udfs.lesod.stack import Stack

MOST_STEPS = 1e13  # a step is about a processor cycle, so this is in the order of an hour of one core


def steps(stack: Stack, columns: int) -> float:
    """The steps of one group, if half of the columns are chosen and subspaces are shared no more than they must be."""
    rows, k = stack.reference.shape[1], stack.k
    searches = rows * (2 + min(k, 2 ** min(columns, 62) - 1))
    return searches * (rows * (columns + 16) / 64 + 20 * k) + rows * k * (k + 10 * columns)


def list_bytes(stack: Stack) -> int:
    """The most that one thread holds in neighbour distances."""
    return 8 * stack.reference.shape[1] * stack.k
