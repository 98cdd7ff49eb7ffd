"""Skip-gram with negative sampling over random walks, with word2vec's schedule, windows and subsampling."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.special import expit

from eemc.embedding.simd_rows import add_scaled, aligned_rows, dot, load, prefetch, store
from eemc.embedding.walks import END, Walker
from pymln.support.jit import allocating_kernel
from pymln.support.shell import progress
from pymln.support.threads import thread_map

_FIRST_RATE, _LAST_RATE = 0.025, 0.0001
_WIDEST_AT_FULL_RATE = 10  # one step sums the pairs of a whole window, so a wider one would overshoot and diverge
_BATCH_STEPS = 20_000  # some milliseconds of work: the rate falls smoothly and Ctrl-C is prompt
_NOISE_POWER = 0.75
_NOISE_SLOTS_PER_NODE = 16
_SIGMOID_RANGE, _SIGMOID_STEPS = 8, 64  # the table covers -8..8 in steps of 1/64
SIGMOID = expit(np.arange(0.5 / _SIGMOID_STEPS - _SIGMOID_RANGE, _SIGMOID_RANGE, 1 / _SIGMOID_STEPS, dtype=np.float32))


def train(
    walker: Walker,
    node_count: int,
    *,
    dimensions: int,
    walks_per_node: int,
    window: int,
    negatives: int,
    subsample: float,
    seed: int | None,
    threads: int | None,
) -> np.ndarray:
    """float32[node, dimension]. Threads update the vectors without locks, as word2vec's do."""
    random = np.random.default_rng(seed)
    batch_size = max(1, min(_BATCH_STEPS // walker.length, node_count))
    frequency = _visit_frequency(walker, node_count, batch_size, random)
    keep = np.sqrt(subsample / frequency) + subsample / frequency if subsample else np.ones(node_count)
    noise = _noise_table(frequency)
    inputs, outputs = aligned_rows(node_count, dimensions), aligned_rows(node_count, dimensions)
    inputs[:, :dimensions] = (2 * random.random((node_count, dimensions), np.float32) - 1) / dimensions
    origins = np.concatenate([random.permutation(node_count).astype(np.int32) for _ in range(walks_per_node)])
    descend = descent_kernel(inputs.shape[1], negatives)
    rate_scale = min(1.0, _WIDEST_AT_FULL_RATE / window)
    entropy = int(random.integers(2**63))

    with progress("Embedding") as show:

        def learn_batch(first: int) -> None:
            stream, done = np.random.default_rng([entropy, first]), first / len(origins)
            walks = walker.walks(origins[first : first + batch_size], stream)
            rate = np.float32(rate_scale * (_FIRST_RATE + done * (_LAST_RATE - _FIRST_RATE)))
            scratch = aligned_rows(negatives + 1, dimensions)
            descend(inputs, outputs, scratch, walks, keep, noise, SIGMOID, window, rate, stream)
            show(done, "")

        thread_map(learn_batch, range(0, len(origins), batch_size), threads)
    return inputs[:, :dimensions].copy()


def _visit_frequency(walker: Walker, node_count: int, batch_size: int, random: np.random.Generator) -> np.ndarray:
    """Each node's share of all steps, estimated from one walk per node."""
    visits = np.zeros(node_count)
    for first in range(0, node_count, batch_size):
        walks = walker.walks(np.arange(first, min(first + batch_size, node_count)), random)
        np.add.at(visits, walks[walks != END], 1.0)
    return visits / visits.sum()


def _noise_table(frequency: np.ndarray) -> np.ndarray:
    """Nodes, each repeated in proportion to its chance of being a negative."""
    reach = np.cumsum(frequency**_NOISE_POWER)
    slots = _NOISE_SLOTS_PER_NODE * len(frequency)
    return np.searchsorted(reach, (np.arange(slots) + 0.5) * reach[-1] / slots).astype(np.int32)


@cache
def descent_kernel(width: int, negatives: int) -> Callable[..., None]:
    """The kernel for one row width and number of negatives: as constants, they let a row live in registers."""

    def descend(
        inputs: np.ndarray,
        outputs: np.ndarray,
        before: np.ndarray,  # scratch: the window's output rows before its step
        walks: np.ndarray,
        keep: np.ndarray,
        noise: np.ndarray,
        sigmoid: np.ndarray,
        window: int,
        rate: np.float32,
        random: np.random.Generator,
    ) -> None:
        kept = np.empty(walks.shape[1], np.uint32)
        targets = np.empty((walks.shape[1], negatives + 1), np.uint32)
        steps = np.empty((negatives + 1, walks.shape[1]), np.float32)  # first scores, then the steps they call for
        top = np.float32(len(sigmoid) - 1)
        for walk in range(walks.shape[0]):
            length = 0
            for step in range(walks.shape[1]):
                node = walks[walk, step]
                if node != END and (keep[node] >= 1 or random.random() < keep[node]):
                    # A whole window shares its negatives, so that their rows stay in the nearest cache.
                    kept[length] = targets[length, 0] = node
                    for slot in range(1, negatives + 1):
                        targets[length, slot] = noise[int(random.random() * len(noise))]
                    length += 1
            # One gradient step per window, not per pair: no dot product then waits for the update before it.
            for centre in range(length):
                prefetch(inputs, kept[min(centre + window + 1, length - 1)], width)
                span = 1 + int(random.random() * window)
                first, end = np.uint32(max(centre - span, 0)), np.uint32(min(centre + span + 1, length))
                for slot in range(negatives + 1):
                    target = load(outputs, targets[centre, slot], width)
                    store(before, slot, target)
                    prefetch(outputs, targets[min(centre + 2, length - 1), slot], width)
                    for near in range(first, end):
                        steps[slot, near] = dot(target, load(inputs, kept[near], width))
                for slot in range(negatives + 1):
                    is_false_negative = slot > 0 and targets[centre, slot] == kept[centre]
                    slot_rate = np.float32(0) if is_false_negative else rate
                    for near in range(first, end):
                        place = (steps[slot, near] + np.float32(_SIGMOID_RANGE)) * np.float32(_SIGMOID_STEPS)
                        place = place if place > 0 else np.float32(0)
                        error = np.float32(slot == 0) - sigmoid[np.uint32(place if place < top else top)]
                        steps[slot, near] = slot_rate * error
                    steps[slot, centre] = 0
                for slot in range(negatives + 1):
                    target = load(outputs, targets[centre, slot], width)
                    for near in range(first, end):
                        target = add_scaled(target, steps[slot, near], load(inputs, kept[near], width))
                    store(outputs, targets[centre, slot], target)
                for near in range(first, end):
                    context = load(inputs, kept[near], width)
                    for slot in range(negatives + 1):
                        context = add_scaled(context, steps[slot, near], load(before, slot, width))
                    store(inputs, kept[near], context)

    return allocating_kernel(descend)
