"""Which candidates suit a sample, and their weights."""

import math
from typing import NamedTuple

import numpy as np

from pyirt.norming.averaged.cells import Cells
from pyirt.norming.averaged.curves import AgeBasis
from pyirt.norming.averaged.items import MOST_STEPS, ItemLink
from pyirt.norming.averaged.likelihood import Candidate
from pyirt.norming.averaged.links import Link
from pyirt.norming.averaged.posterior import Posterior
from pyirt.norming.averaged.transforms import RankLink, SmoothLink
from pyirt.numerics.arrays import Floats

_NO_END, _SURE_END = 1.5, 12.0  # cases
_ROOM = 0.15  # of the observed range, beyond an end that is not known
# For each round: the gain at which a climb stops, and how far a candidate may trail after it.
_ROUNDS = (0.1, 12.0), (0.02, 6.0), (0.02, 4.5), *[(0.02, 4.0)] * 8
_LAST_TOL = 1e-3


class Weighed(NamedTuple):
    candidate: Candidate
    weight: float
    effective_parameters: float
    mean: Floats
    covariance: Floats


def _ends(observed: float, ties: float, further: float) -> set[float]:
    """Many ties at the last score seen make it the scale's end; few leave room beyond it."""
    return {observed} if ties >= _SURE_END else {further} if ties < _NO_END else {observed, further}


def _item_links(cells: Cells, possible: tuple[float, float]) -> list[Link]:
    values, counts, step = cells.scores
    if not step:
        return []
    (low, high), room = values[[0, -1]], _ROOM * np.ptp(values) + step
    bottom, top = np.where(np.isfinite(possible), possible, (low - room, high + room))
    bottoms = _ends(low, counts[0], low - step * math.floor((low - bottom) / step + 0.1))
    tops = {top} if top == possible[1] else _ends(high, counts[-1], top)
    sizes = {(start, math.floor((end - start) / step + 0.1)) for start in bottoms for end in tops}
    return [ItemLink(start, step, n, cells.cuts) for start, n in sorted(sizes) if n <= MOST_STEPS]


def weighed_candidates(
    cells: Cells, basis: AgeBasis, possible: tuple[float, float]
) -> list[Weighed]:
    links: list[Link] = [
        *_item_links(cells, possible),
        SmoothLink(cells, possible),
        RankLink(cells),
    ]
    posteriors = [Posterior(Candidate(link, cells, basis)) for link in links]
    for tol, lead in _ROUNDS:
        for posterior in posteriors:
            if not posterior.is_settled:
                posterior.improve(tol)
        best = max(posterior.log_evidence for posterior in posteriors)
        posteriors = [each for each in posteriors if each.log_evidence > best - lead]
    posteriors.sort(key=lambda posterior: -posterior.log_evidence)
    weights = np.exp([posterior.log_evidence - best for posterior in posteriors])
    return [
        Weighed(each.candidate, weight, each.effective_parameters, *each.finish(_LAST_TOL))
        for weight, each in zip((weights / weights.sum()).tolist(), posteriors, strict=True)
    ]
