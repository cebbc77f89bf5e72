"""The vector helpers of `runtime`, beside NumPy."""

import numba
import numpy as np
import pytest
from helpers import run_python

from oddduck.udfs.runtime import bits, simd, vector_math

RANDOM = np.random.default_rng(0)


@numba.njit
def arithmetic(a, b, out):
    x, y, step = simd.load_quad(a, 0), simd.load_quad(b, 0), simd.quad_lane_count(a)
    for place, result in enumerate((x + y, x - y, x * y, min(x, y), max(x, y), simd.splat_quad(simd.item(a, 3)))):
        simd.store(out, place * step, result)
    return simd.lanes_below(x, y)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32])
def test_arithmetic_and_comparison(dtype):
    lanes = simd.QUAD_BYTES // np.dtype(dtype).itemsize
    a, b = RANDOM.normal(0, 1000, (2, lanes)).astype(dtype)
    out = np.empty((6, lanes), dtype)
    below = arithmetic(a, b, out)
    np.testing.assert_array_equal(out, [a + b, a - b, a * b, np.minimum(a, b), np.maximum(a, b), np.full(lanes, a[3])])
    assert [bool(below >> lane & 1) for lane in range(lanes)] == (a < b).tolist()


def test_a_number_stands_for_itself_in_every_lane():
    @numba.njit
    def apply(values, out):
        x = simd.load(values, 0)
        for place, result in enumerate((1 - x, x / 4, max(x, 0.25), simd.multiply_add(x, 2, 0.5))):
            simd.store(out, place * len(values), result)
        return simd.lanes_below(0, x)

    values, out = np.arange(-8, 8, dtype=np.float32), np.empty((4, 16), np.float32)
    assert apply(values, out) == 0xFE00
    np.testing.assert_array_equal(out, [1 - values, values / 4, np.maximum(values, 0.25), 2 * values + 0.5])


def test_nan_is_below_nothing_and_gives_way_to_the_second_argument():
    out = np.empty((6, 32))
    assert arithmetic(np.full(32, np.nan), np.ones(32), out) == 0
    assert (out[3:5] == 1).all()


def test_moving_and_reducing_lanes():
    @numba.njit
    def apply(values, offsets, out):
        quad = simd.load_quad(values, 0)
        simd.store(out, 0, simd.shifted(simd.load(values, 0), simd.load(values, 8)))
        simd.store(out, 8, simd.gather(values, 2, offsets, 1))
        simd.store(out, 16, vector_math.least_of_four(quad))
        simd.store(out, 24, simd.square_root(abs(simd.load(values, 1))))
        return vector_math.total(quad), vector_math.least(quad), vector_math.greatest(quad)

    values, offsets, out = RANDOM.normal(size=32), RANDOM.integers(0, 30, 9), np.empty((4, 8))
    assert apply(values, offsets, out) == (pytest.approx(values.sum()), values.min(), values.max())
    expected = [values[7:15], values[2 + offsets[1:]], values.reshape(4, 8).min(axis=0), np.sqrt(abs(values[1:9]))]
    np.testing.assert_array_equal(out, expected)


def test_bits():
    apply = numba.njit(lambda count: (simd.first_lanes(count), simd.bit_count(count), simd.lowest_bit(count | 128)))
    assert [apply(count) for count in (0, 6, 63, 64)] == [(0, 0, 7), (63, 2, 1), (2**63 - 1, 6, 0), (-1, 1, 6)]


def test_bitsets():
    @numba.njit
    def apply(codes, words, out):
        counts = bits.add_common_bits(simd.splat(np.uint64(5)), simd.load(words, 0), simd.load(words, 8))
        simd.store(out, 0, bits.as_doubles(counts))
        return bits.rows_with_code(codes, 3, np.uint16(2))

    codes, words, out = RANDOM.integers(0, 4, 67, np.uint16), RANDOM.integers(0, 2**64, 16, np.uint64), np.empty(8)
    assert apply(codes, words, out) == sum(1 << int(row) for row in np.flatnonzero(codes[3:] == 2))
    np.testing.assert_array_equal(out, 5 + np.bitwise_count(words[:8] & words[8:]))


@pytest.mark.parametrize("processor", ["", "generic"], ids=["this processor", "the plainest processor"])
def test_products_of_rounded_pairs(processor, monkeypatch):
    if processor:
        monkeypatch.setenv("NUMBA_CPU_NAME", processor)
    run_python("""
        import numba, numpy as np
        from oddduck.udfs.runtime.bits import add_pair_products, as_pairs, paired
        from oddduck.udfs.runtime.simd import load_quad, store

        @numba.njit
        def apply(values, totals):
            a = as_pairs(paired(load_quad(values, 0), load_quad(values, 64)))
            b = as_pairs(paired(load_quad(values, 128), load_quad(values, 192)))
            store(totals, 0, add_pair_products(load_quad(totals, 0), a, b))

        values = np.random.default_rng(0).uniform(-32000, 32000, (4, 64)).astype(np.float32)
        totals, whole = np.arange(64, dtype=np.int32), np.rint(values).astype(int)
        apply(values, totals)
        assert (totals == np.arange(64) + whole[0] * whole[2] + whole[1] * whole[3]).all()""")


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("exp", -np.geomspace(1e-20, 200, 800)),
        ("expm1", -np.geomspace(1e-20, 200, 800)),
        ("log1p", np.r_[-np.geomspace(1e-20, 0.999, 400), np.geomspace(1e-20, 1e100, 400)]),
    ],
)
def test_exponentials_and_logarithms(name, values):
    function = getattr(vector_math, name)

    @numba.njit
    def apply(values, out):
        for at in range(0, len(values), vector_math.DOUBLES):
            simd.store(out, at, function(simd.load(values, at)))

    out = np.empty_like(values)
    apply(values, out)
    np.testing.assert_allclose(out, getattr(np, name)(values), rtol=1e-13)


def test_aligned_arrays_start_on_a_cache_line():
    arrays = [simd.aligned((size, 3), np.float32) for size in range(1, 20)]
    assert {array.ctypes.data % simd.VECTOR_BYTES for array in arrays} == {0}
