"""Responses recoded so that a person's likelihood is a product of few table rows.

The items are cut into chunks. Within a chunk the partial response patterns that occur form a
tree: each *branch* is its parent with one more answer. Tabulating the likelihood of every branch
costs one multiplication per branch and node, and a person then needs one row per chunk.
"""

import math
from dataclasses import dataclass

import numpy as np

from pyirt.data.answers import Answers
from pyirt.numerics.arrays import Floats, Ints
from pyirt.numerics.compiled import kernel
from pyirt.numerics.threads import run_blocks, split

_MOST_PATTERNS = 64  # of a chunk; larger tables fall out of the processor's fast caches
_PERSONS_PER_PATTERN = 24
_SPARSE_BELOW = 0.4  # share of cells answered under which chunks save too little
_VISITS_PER_BLOCK = 25_000
_VISITS_PER_BRANCH = 100


@dataclass(frozen=True, eq=False)
class Block:
    """Persons who are processed together. Branch 0 is the root: no answer yet."""

    persons: slice
    weights: Floats  # (persons,)
    offsets: Ints  # (persons + 1,) into leaves
    leaves: Ints  # the branch that each person reaches in each chunk
    branches: Ints  # (branches, 2): parent, and item * n_categories + category


@kernel
def _grow(
    offsets: Ints,
    items: Ints,
    codes: Ints,
    chunk_of: Ints,
    n_categories: int,
    children: Ints,
    branches: Ints,
    leaf_offsets: Ints,
    leaves: Ints,
) -> int:
    """Fill the tree and each person's leaves, and return the number of branches.

    `chunk_of[item]` holds its chunk and its first column in `children`. The first rows of
    `children` are the chunks' own roots; branch `b` has row `n_chunks + b`.
    """
    n_chunks = chunk_of[-1, 0] + np.uint64(1)
    n_branches, n_leaves = 1, np.uint64(0)
    for person in range(leaf_offsets.size - 1):
        chunk, row, branch = n_chunks, n_chunks, np.uint32(0)
        for answer in range(offsets[person], offsets[person + 1]):
            item, code = items[answer], np.uint16(codes[answer])
            if chunk_of[item, 0] != chunk:
                chunk = row = chunk_of[item, 0]
                branch = np.uint32(0)
                n_leaves += np.uint64(1)
            column = chunk_of[item, 1] + code
            if children[row, column] == 0:
                children[row, column] = n_branches
                branches[n_branches, 0] = branch
                branches[n_branches, 1] = item * n_categories + code
                n_branches += 1
            branch = children[row, column]
            row = n_chunks + branch
            leaves[n_leaves - np.uint64(1)] = branch
        leaf_offsets[person + 1] = n_leaves
    return n_branches


def _chunk_size(answers: Answers, n_states: int) -> int:
    n_persons, n_items = answers.n_persons, answers.n_items
    if answers.codes.size < _SPARSE_BELOW * n_persons * n_items:
        return 1
    most = min(_MOST_PATTERNS, max(n_persons // _PERSONS_PER_PATTERN, 1))
    longest = max(1, int(math.log(most + 0.5, n_states)))
    return math.ceil(n_items / math.ceil(n_items / longest))


def merge_patterns(answers: Answers, n_categories: int, weights: Floats) -> tuple[Answers, Floats]:
    """On a test so short that patterns must repeat, one person for each, with their weights."""
    if answers.n_items * math.log(n_categories) > math.log(max(answers.n_persons, 1)):
        return answers, weights
    digits = np.outer(
        (n_categories + 1.0) ** np.arange(answers.n_items), 1 + np.arange(n_categories)
    )
    _, firsts, pattern_of = np.unique(answers.sum_by_person(digits), True, True)
    return answers.of_persons(firsts), np.bincount(pattern_of, weights).astype(float, copy=False)


def _chunks(n_items: int, size: int, sets: Ints | None) -> tuple[Ints, Ints]:
    """Each item's chunk, and its place there. No chunk spans two of the rising `sets`."""
    if sets is None:
        return np.divmod(np.arange(n_items), size)
    lengths = np.bincount(sets)[sets]
    even_sizes = -(-lengths // -(-lengths // size))
    places = (np.arange(n_items) - np.searchsorted(sets, sets)) % even_sizes
    return np.cumsum(places == 0) - 1, places


def encode(
    answers: Answers,
    n_categories: int,
    weights: Floats,
    sets: Ints | None = None,
    visits_per_block: int = _VISITS_PER_BLOCK,
) -> list[Block]:
    """Blocks of persons, each with its own tree."""
    n_persons, n_items = answers.n_persons, answers.n_items
    n_states = n_categories + (answers.codes.size < n_persons * n_items)
    size = _chunk_size(answers, n_states)
    chunk_of = np.empty((n_items, 2), np.uint64)
    chunk_of[:, 0], chunk_of[:, 1] = _chunks(n_items, size, sets)
    chunk_of[:, 1] *= np.uint64(n_categories)
    n_chunks = int(chunk_of[-1, 0]) + 1
    possible_branches = n_chunks * 2 * n_states**size

    def grow(persons: slice) -> Block:
        offsets = answers.offsets[persons.start : persons.stop + 1]
        n_answers = int(offsets[-1] - offsets[0])
        room = 1 + min(possible_branches, n_answers)
        children = np.zeros((n_chunks + room, size * n_categories), np.uint32)
        branches = np.zeros((room, 2), np.uint32)
        leaf_offsets = np.zeros(offsets.size, np.int64)
        leaves = np.empty(min(n_answers, n_chunks * (offsets.size - 1)), np.uint32)
        n_branches = _grow(
            offsets,
            answers.items,
            answers.codes,
            chunk_of,
            n_categories,
            children,
            branches,
            leaf_offsets,
            leaves,
        )
        return Block(persons, weights[persons], leaf_offsets, leaves, branches[:n_branches])

    visits = min(answers.codes.size, n_persons * n_chunks)
    # Every block tabulates its own tree, so more than two need enough persons to repay that.
    least_visits = max(visits_per_block, min(visits / 2, _VISITS_PER_BRANCH * possible_branches))
    return run_blocks(grow, split(n_persons, visits, least_visits))
