"""Compiled passes of a ReLU layer over its inputs, ``LANES`` neurons at a time.

Both kernels take the rows in tiles. The forward pass over a tile needs every neuron to form the residual.
The backward pass then puts Xᵀ[(r − self_coupling·φ) 1(φ > 0)] in ``M``. ``W`` and ``M`` have the shape
(blocks of neurons, inputs, LANES). ``phi`` and ``sums`` are scratch, kept between the two passes.
"""

from collections.abc import Sized  # noqa: I001
from typing import Any

import numpy as np
from numba import njit

from featlearn.simulate.layers.simd import (
    LANES, add, load, multiply_add, spread, store, store_signs, subtract, where_positive, where_stored,
)  # fmt: skip

Array = np.ndarray
_inlined = njit(inline="always")


def signs(
    codes: Array, W: Array, readout: Array, self_coupling: Array, y: Array, r: Array, M: Array, phi: Array,
    sums: Array, table: Array, totals: Array, ends: Array, groups: Sized, backward: bool,
) -> None:  # fmt: skip
    """For ±1 inputs, in groups of a few bits: a pre-activation is one table entry from each group.

    ``codes`` holds each row's entries, a byte each. They are read eight at a time, because a read between
    two stores to the table holds the second up. The rows are sorted by their first entry, which therefore
    stays in a register until the row ``ends[p]``. Only the length of ``groups`` matters: as a tuple, it tells
    the compiler how far to unroll. ``phi`` keeps only the sign of each activation. A self-coupling needs its
    value too, which is quicker to look up again than to fetch from beyond the level-1 cache.
    """
    bits, coupled = W.shape[1] // len(groups), self_coupling.any()
    size = LANES << bits
    M[:] = 0
    for first in range(0, len(y), len(sums)):
        code, residual = codes[first : first + len(sums)], r[first : first + len(sums)]
        sums[: len(code)] = 0
        for block in range(len(W)):
            for g in range(len(groups)):
                _tabulate(W[block], g * bits, bits, table, g * size)
            a, active, start = load(readout, block * LANES), phi[block], 0
            while start < len(code):
                end, shared = min(ends[first + start] - first, len(code)), load(table, _entry(code[start, 0]))
                for p in range(np.uint64(start), np.uint64(end)):  # unsigned, or each is tested for sign
                    z = _look_up(table, size, groups, code, p, shared)
                    _activate(z, a, active, sums, np.int64(p), False)
                start = end
        _residuals(y[first:], sums, residual)
        for block in range(len(W) if backward else 0):
            for g in range(len(groups) if coupled else 0):
                _tabulate(W[block], g * bits, bits, table, g * size)
            totals[:] = 0
            u, active, start = subtract(spread(0), load(self_coupling, block * LANES)), phi[block], 0
            while start < len(code):
                end, shared = min(ends[first + start] - first, len(code)), load(table, _entry(code[start, 0]))
                total = spread(0)
                for p in range(np.uint64(start), np.uint64(end)):
                    if coupled:
                        z = _look_up(table, size, groups, code, p, shared)
                        felt = where_positive(z, multiply_add(z, u, spread(residual[p])))
                    else:
                        felt = where_stored(active, p, spread(residual[p]))
                    total, word = add(total, felt), code[p, 0]
                    for g in range(1, len(groups)):
                        word = word >> np.uint64(8) if g % 8 else code[p, g // 8]
                        at = g * size + _entry(word)
                        store(totals, at, add(load(totals, at), felt))
                store(totals, _entry(code[start, 0]), total)
                start = end
            for g in range(len(groups)):
                _fold(totals, g * size, M[block], g * bits, bits)


def dense(
    X: Array, W: Array, readout: Array, self_coupling: Array, y: Array, r: Array, M: Array, phi: Array,
    sums: Array, backward: bool,
) -> None:  # fmt: skip
    """For any inputs. The rows and the columns of ``X`` are padded with zeros to multiples of four."""
    M[:] = 0
    for first in range(0, len(y), len(sums)):
        x, residual = X[first : first + len(sums)], r[first : first + len(sums)]
        sums[:] = 0
        for block in range(len(W)):
            a, active = load(readout, block * LANES), phi[block]
            for p in range(0, len(residual), 4):
                z0, z1, z2, z3 = _four_rows(x, p, W[block])
                _activate(z0, a, active, sums, p)
                _activate(z1, a, active, sums, p + 1)
                _activate(z2, a, active, sums, p + 2)
                _activate(z3, a, active, sums, p + 3)
        _residuals(y[first:], sums, residual)
        for block in range(len(W) if backward else 0):
            u, felt, m = subtract(spread(0), load(self_coupling, block * LANES)), phi[block], M[block]
            for p in range(len(residual)):
                z = load(felt, p * LANES)
                store(felt, p * LANES, where_positive(z, multiply_add(z, u, spread(residual[p]))))
            for j in range(0, x.shape[1], 4):
                for i, total in enumerate(_four_rows(x[: len(residual)].T, j, felt)):
                    store(m, (j + i) * LANES, add(load(m, (j + i) * LANES), total))


def pack(
    order: Array, W: Array, readout: Array, self_coupling: Array, y: Array, *given: Array
) -> None:  # fmt: skip
    """Fill these four from the ``given`` ones, which have one column a neuron and their rows unsorted."""
    weights, width = given[0], len(given[1])
    for j, row in enumerate(weights):
        for block in range(width // LANES):
            store(W[block], j * LANES, load(row, block * LANES))
        for lane in range(width % LANES):
            W[-1, j, lane] = row[width - width % LANES + lane]
    for neuron in range(width):
        readout[neuron], self_coupling[neuron] = given[1][neuron], given[2][neuron]
    for p, source in enumerate(order):
        y[p] = given[3][source]


def unpack(
    order: Array, W: Array, M: Array, r: Array, on_weights: Array, on_readout: Array, residual: Array
) -> None:
    """The reverse, adding up the threads' ``M``. The sum on the readout follows from φ(z) = zφ′(z)."""
    on_readout[:] = 0
    for block in range(len(W)):
        first, total = block * LANES, M[0, block]
        for thread in range(1, len(M)):
            total += M[thread, block]
        for j in range(len(on_weights)):
            sums, out = on_weights[j, first : first + LANES], on_readout[first : first + LANES]
            for lane in range(len(sums)):
                sums[lane] = total[j, lane]
                out[lane] += W[block, j, lane] * total[j, lane]
    for p, source in enumerate(order):
        residual[source] = r[p]


@_inlined
def _entry(word: np.uint64) -> np.int64:
    return np.int64(word & np.uint64(255)) * LANES


@_inlined
def _look_up(table: Array, size: int, groups: Sized, code: Array, p: Any, z: object) -> object:
    """``z`` plus the entries of row p in every group but the first."""
    word = code[p, 0]
    for g in range(1, len(groups)):
        word = word >> np.uint64(8) if g % 8 else code[p, g // 8]
        z = add(z, load(table, g * size + _entry(word)))
    return z


@_inlined
def _four_rows(A: Array, row: int, B: Array) -> tuple:
    """Four rows of the product AB: enough independent sums to keep the multipliers busy."""
    s0 = s1 = s2 = s3 = spread(0)
    i0, i1, i2, i3 = np.uint64(row), np.uint64(row + 1), np.uint64(row + 2), np.uint64(row + 3)
    for k in range(A.shape[1]):
        b = load(B, k * LANES)
        s0 = multiply_add(spread(A[i0, k]), b, s0)
        s1 = multiply_add(spread(A[i1, k]), b, s1)
        s2 = multiply_add(spread(A[i2, k]), b, s2)
        s3 = multiply_add(spread(A[i3, k]), b, s3)
    return s0, s1, s2, s3


@_inlined
def _activate(z: object, a: object, active: Array, sums: Array, p: Any, whole: Any = True) -> None:
    z = where_positive(z, z)
    if whole:
        store(active, p * LANES, z)
    else:
        store_signs(active, p, z)
    store(sums, p * LANES, multiply_add(z, a, load(sums, p * LANES)))


@njit(fastmath={"reassoc"})
def _residuals(y: Array, sums: Array, residual: Array) -> None:
    for p in range(len(residual)):
        output = np.float32(0)
        for lane in range(LANES):
            output += sums[p, lane]
        residual[p] = y[p] - output


@_inlined
def _tabulate(W: Array, first: int, bits: int, table: Array, start: int) -> None:
    """All 2^bits signed sums of some rows of W. Each bit doubles the table: setting it adds 2w."""
    lowest = spread(0)
    for j in range(bits):
        lowest = subtract(lowest, load(W, (first + j) * LANES))
    store(table, start, lowest)
    for j in range(bits):
        w = load(W, (first + j) * LANES)
        twice = add(w, w)
        for entry in range(1 << j):
            at = start + entry * LANES
            store(table, at + (LANES << j), add(load(table, at), twice))


@_inlined
def _fold(table: Array, start: int, M: Array, first: int, bits: int) -> None:
    """The transpose of `_tabulate`: the halves' difference is one input's sum, and their total goes on."""
    for j in range(bits - 1, -1, -1):
        total = load(M, (first + j) * LANES)
        for entry in range(1 << j):
            at = start + entry * LANES
            minus, plus = load(table, at), load(table, at + (LANES << j))
            total = add(total, subtract(plus, minus))
            store(table, at, add(plus, minus))
        store(M, (first + j) * LANES, total)
