"""Draw answers from a conditional model, keeping each person's items and sum score."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from pyirt.cml.scale import NativeScale
from pyirt.data.answers import Answers
from pyirt.data.booklets import booklets
from pyirt.errors import ModelError
from pyirt.numerics.arrays import Floats, Ints
from pyirt.numerics.compiled import kernel

if TYPE_CHECKING:
    from numpy.random import Generator

MOST_CELLS = 200_000_000  # in the tables of all booklets


@kernel
def _tabulate(items: Ints, logs: Floats, table: Floats) -> None:
    """Row j gets the log of γ over the first j items. `table` starts as -inf."""
    table[0, 0] = 0.0
    for j in range(items.size):
        for score in range(table.shape[1]):
            for category in range(min(logs.shape[1], score + 1)):
                term = table[j, score - category] + logs[items[j], category]
                if term > -np.inf:
                    table[j + 1, score] = np.logaddexp(table[j + 1, score], term)


@kernel
def _draw(
    answers: tuple[Ints, Ints, Ints],
    persons: Ints,
    scores: Ints,
    logs: Floats,
    table: Floats,
    uniforms: Floats,
) -> None:
    """From the last item back, each answer given what is left of the score."""
    offsets, items, codes = answers
    for person in persons:
        left, first = scores[person], np.int64(offsets[person])
        for j in range(len(table) - 2, -1, -1):
            share, chosen = uniforms[first + j], 0
            for category in range(min(logs.shape[1], left + 1)):
                term = table[j, left - category] + logs[items[first + j], category]
                if share >= 0 and term > -np.inf:
                    share, chosen = share - np.exp(term - table[j + 1, left]), category
            codes[first + j], left = chosen, left - chosen


def replicates(scale: NativeScale, persons: Ints, random: "Generator") -> Iterator[Answers]:
    """Endless new answers of these places in the sample, which may repeat."""
    sample, design, statistics = scale.part
    answers, scores = sample.answers.of_persons(persons), statistics.scores[persons]
    logs = np.where(design.possible, -design.eta(np.append(0.0, scale.coefficients)), -np.inf)
    order, edges = booklets(answers)
    runs = np.split(order, edges[1:-1])
    shapes = [(answers.counts[run[0]] + 1, scores[run].max() + 1) for run in runs]
    if np.prod(shapes, axis=1).sum() > MOST_CELLS:
        raise ModelError("There are too many long sets of answered items for a bootstrap.")
    tables = [np.full(shape, -np.inf) for shape in shapes]
    for run, table in zip(runs, tables, strict=True):
        _tabulate(answers.of_persons(run[:1]).items, logs, table)
    while True:
        drawn, uniforms = (
            replace(answers, codes=answers.codes.copy()),
            random.random(answers.codes.size),
        )
        for run, table in zip(runs, tables, strict=True):
            _draw(drawn.arrays, run, scores, logs, table, uniforms)
        yield drawn
