"""Ordered items with P(X ≥ c) = σ(a1·θ + d_c) and falling intercepts d (Samejima, 1969)."""

from collections.abc import Mapping

import numpy as np

from pyirt.items.family import (
    TINY,
    Curves,
    Family,
    Limit,
    logistic,
    marginal_logit,
    named,
    numbered,
    stacked,
)
from pyirt.numerics.arrays import Bools, Floats


class Graded(Family):
    @property
    def names(self) -> tuple[str, ...]:
        return "a1", *numbered("d", 1, self.n_categories - 1)

    @property
    def falling(self) -> tuple[str, ...]:
        return self.names[1:]

    def is_disordered(self, values: Floats) -> Bools:
        return np.asarray((np.diff(values[:, 1:]) >= 0).any(axis=1))

    def start(self, shares: Floats, slope: float) -> Floats:
        at_least = np.cumsum(shares[:, :0:-1], axis=1)[:, ::-1]
        return np.column_stack([np.full(len(shares), slope), marginal_logit(at_least, slope)])

    def curves(self, values: Floats, theta: Floats) -> Curves:
        slopes, intercepts = values[:, :1, None], values[:, 1:, None]
        above, below = logistic(slopes * theta[:, None] + intercepts)
        shape = len(values), self.n_categories, theta.shape[1]
        # A difference of neighbouring curves, as a product that keeps its digits in the tails.
        gaps = TINY - np.expm1(np.diff(intercepts, axis=1))
        probabilities = np.ones(shape, above.dtype)
        probabilities[:, 1:] = above
        probabilities[:, :-1] *= below
        probabilities[:, 1:-1] *= gaps

        scores = np.zeros((len(values), 1 + self.n_categories, *shape[1:]), above.dtype)
        cuts = np.arange(self.n_categories - 1)
        squeeze = 1 / gaps - 1
        scores[:, 2 + cuts, cuts + 1], scores[:, 2 + cuts, cuts] = below, -above
        shift = scores[:, 2:].sum(axis=1)
        scores[:, 2 + cuts[:-1], cuts[1:]] += squeeze
        scores[:, 2 + cuts[1:], cuts[1:]] -= squeeze
        scores[:, 0], scores[:, 1] = shift * slopes, shift * theta[:, None]
        return Curves(probabilities, scores)

    def shifted(self, values: Floats, shift: float) -> Floats:
        return np.hstack([values[:, :1], values[:, 1:] - shift * values[:, :1]])

    def limit(self, seen: Bools) -> Limit:
        cuts = np.array(self.names[1:])
        seen_below = np.cumsum(seen)[:-1]
        outer = cuts[(seen_below == 0) | (seen_below == seen.sum())].tolist()
        between = (cuts[seen_below == n].tolist() for n in range(1, seen.sum()))
        merged = [names for names in between if len(names) > 1]
        return Limit(outer, outer + [name for names in merged for name in names[1:]], merged)

    def from_irt_pars(self, columns: Mapping[str, Floats]) -> Floats:
        thresholds = stacked(columns, numbered("b", 1, self.n_categories - 1))
        return np.column_stack([columns["a"], -columns["a"][:, None] * thresholds])

    def columns(self, values: Floats, irt_pars: bool) -> Mapping[str, Floats]:
        if not irt_pars:
            return named(self.names, values)
        thresholds = named(numbered("b", 1, self.n_categories - 1), -values[:, 1:] / values[:, :1])
        return {"a": values[:, 0], **thresholds}


class GradedRatingScale(Family):
    """d_c = a1·(b_c + c) (Muraki, 1990)."""

    @property
    def names(self) -> tuple[str, ...]:
        return "a1", *numbered("b", 1, self.n_categories - 1), "c"

    def is_disordered(self, values: Floats) -> Bools:
        return np.asarray((values[:, :1] * np.diff(values[:, 1:-1]) >= 0).any(axis=1))

    def start(self, shares: Floats, slope: float) -> Floats:
        graded = Graded(self.n_categories).start(shares, slope)
        return np.column_stack([graded[:, 0], graded[:, 1:] / slope, np.zeros(len(shares))])

    def curves(self, values: Floats, theta: Floats) -> Curves:
        slopes, locations = values[:, :1], values[:, 1:-1] + values[:, -1:]
        graded = Graded(self.n_categories).curves(np.hstack([slopes, slopes * locations]), theta)
        by_intercept = graded.scores[:, 2:]
        scores = np.concatenate([graded.scores, graded.scores[:, :1]], axis=1)  # c acts like theta
        scores[:, 1] += (by_intercept * locations[:, :, None, None]).sum(axis=1)
        scores[:, 2:-1] *= slopes[:, :, None, None]
        return Curves(graded.probabilities, scores)

    def in_unit(self, values: Floats, factor: float) -> Floats:
        return np.hstack([values[:, :1] / factor, values[:, 1:] * factor])

    def difficulties(self, values: Floats) -> Floats:
        return -values[:, 1:-1] - values[:, -1:]

    def shifted(self, values: Floats, shift: float) -> Floats:
        return np.hstack([values[:, :1], values[:, 1:-1] - shift, values[:, -1:]])

    def from_irt_pars(self, columns: Mapping[str, Floats]) -> Floats:
        return stacked(columns, self.names)

    def columns(self, values: Floats, irt_pars: bool) -> Mapping[str, Floats]:
        return named(self.names, values)
