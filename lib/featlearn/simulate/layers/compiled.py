"""The fast path: a ReLU layer on the CPU, through the compiled kernels."""

import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from featlearn.simulate.layers import relu_kernels
from featlearn.simulate.layers.jit import compiled
from featlearn.simulate.layers.simd import LANES

_WORK_FOR_A_THREAD = 2**19  # rows × neurons; for less, waking a thread costs more than it saves
_GROUP_SIZES = range(1, 9 if LANES == 16 else 7)  # larger tables of wide vectors leave the level-1 cache
_MOST_UNROLLED = 8  # groups; each number of them is compiled apart


def are_signs(X: np.ndarray) -> bool:
    """Whether every input is ±1."""
    return all((np.abs(X[first : first + 4096]) == 1).all() for first in range(0, len(X), 4096))


@cache
def scratch_size() -> int:
    """The bytes in a core's level-2 cache, from which the scratch arrays are sized."""
    with suppress(OSError, ValueError):  # only Linux says
        return 1024 * int(Path("/sys/devices/system/cpu/cpu0/cache/index2/size").read_bytes().strip(b"K\n"))
    return 2**20


class CompiledLayer:
    """The passes of :class:`~featlearn.simulate.layers.tiled.Layer`, for ReLU, on torch's threads."""

    def __init__(self, X: np.ndarray, width: int, bias: bool, signs: bool) -> None:
        inputs, blocks = X.shape[1] + bias, math.ceil(width / LANES)
        threads = max(1, min(torch.get_num_threads(), len(X) * width // _WORK_FOR_A_THREAD))
        share = 4 * math.ceil(max(len(X), 1) / (4 * threads))
        longest = max(scratch_size() // (12 * LANES), 512) if signs else 256  # sums in a third of the cache
        tile = 4 * math.ceil(share / (4 * math.ceil(share / longest)))
        if signs:
            # A group of inputs costs one look-up a row, and about two for each entry of its table.
            cheapest = min(_GROUP_SIZES, key=lambda bits: math.ceil(inputs / bits) * (tile + (2 << bits)))
            groups = math.ceil(inputs / cheapest)
            bits = math.ceil(inputs / groups)
            columns, rows = groups * bits, _encode(X, groups, bits)
            rows = rows[order := np.argsort(rows[:, 0] & 255, kind="stable")]
        else:
            columns, order = 4 * math.ceil(inputs / 4), np.arange(len(X))
            rows = np.zeros((threads * share, columns), np.float32)
            rows[: len(X), : X.shape[1]] = X
            rows[: len(X), X.shape[1] : inputs] = 1

        W, M = _zeros(blocks, columns, LANES), _zeros(threads, blocks, columns, LANES)
        readout, self_coupling = _zeros(2, blocks * LANES)
        (y, r), self.jobs = _zeros(2, len(X)), []
        for thread in range(threads):
            mine = slice(thread * share, (thread + 1) * share)
            arguments = [rows[mine], W, readout, self_coupling, y[mine], r[mine], M[thread]]
            arguments += [_zeros(blocks, tile, 1 if signs else LANES), _zeros(tile, LANES)]
            if signs:
                length = (0,) * groups if groups <= _MOST_UNROLLED else np.empty(groups)
                ends = np.searchsorted(rows[mine, 0] & 255, rows[mine, 0] & 255, side="right")
                arguments += [*_zeros(2, (groups << bits) * LANES), ends, length]
            kernel = compiled(relu_kernels.signs if signs else relu_kernels.dense, *arguments, True)
            self.jobs.append(partial(kernel, *arguments))
        self.pool = ThreadPoolExecutor(threads)  # starts no thread until it is given work

        results = _zeros(inputs, width), _zeros(width), _zeros(len(X))
        self.on_weights, self.on_readout, self.residual = map(torch.from_numpy, results)
        self.no_labels, self.no_coupling = torch.from_numpy(_zeros(len(X))), torch.from_numpy(_zeros(width))
        packed, unpacked = (order, W, readout, self_coupling, y), (order, W, M, r, *results)
        self.pack = partial(compiled(relu_kernels.pack, *packed, results[0], y, y, y), *packed)
        self.unpack = partial(compiled(relu_kernels.unpack, *unpacked), *unpacked)

    def outputs(self, W: Tensor, readout: Tensor) -> Tensor:
        self._run(False, W, readout, self.no_coupling, self.no_labels)
        return self.residual.neg_()

    def backward(
        self, W: Tensor, readout: Tensor, y: Tensor, self_coupling: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        self._run(True, W, readout, self.no_coupling if self_coupling is None else self_coupling, y)
        return self.on_weights, self.on_readout

    def _run(self, backward: bool, *given: Tensor) -> None:
        self.pack(*(part.contiguous().numpy() for part in given))
        others = [self.pool.submit(job, backward) for job in self.jobs[1:]]
        self.jobs[0](backward)
        for other in others:
            other.result()
        self.unpack()


def _zeros(*shape: int) -> np.ndarray:
    """Torch aligns its memory to cache lines, which numpy does not."""
    return torch.zeros(shape, dtype=torch.float32, device="cpu").numpy()


def _encode(X: np.ndarray, groups: int, bits: int) -> np.ndarray:
    """A byte for each group's signs, eight to a word. Past the inputs come the bias and padding, all +1."""
    entries = np.full((len(X), 8 * math.ceil(groups / 8)), 2**bits - 1, np.uint8)
    for j in range(X.shape[1]):
        entries[:, j // bits] -= (X[:, j] < 0).astype(np.uint8) << (j % bits)
    return entries.view("<u8")
