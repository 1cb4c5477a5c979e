"""Items with P(X = c) proportional to exp(slope_c·θ + intercept_c), both 0 for c = 0."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from pyirt.items.family import Curves, Family, Limit, named, numbered, stacked
from pyirt.numerics.arrays import Bools, Floats


class Lines(NamedTuple):
    """Each is (items, 1 + parameters, categories): the value, then its derivatives."""

    slopes: Floats
    intercepts: Floats


class Multinomial(Family):
    is_exponential = True

    @abstractmethod
    def _fill(self, values: Floats, lines: Lines) -> None:
        """Write the entries of `lines` that are not 0."""

    def _lines(self, values: Floats) -> Lines:
        shape = len(values), 1 + len(self.names), self.n_categories
        lines = Lines(np.zeros(shape, values.dtype), np.zeros(shape, values.dtype))
        self._fill(values, lines)
        return lines

    def _start_intercepts(self, shares: Floats, slope: float) -> Floats:
        """Log odds against category 0, less what the spread of ability adds to the extremes."""
        distances = np.arange(self.n_categories) - shares @ np.arange(self.n_categories)[:, None]
        variances = (shares * distances**2).sum(axis=1, keepdims=True)
        logs = np.log(shares) - 0.5 * (slope * distances) ** 2 / (1 + 0.5 * slope**2 * variances)
        return np.asarray(logs[:, 1:] - logs[:, :1])

    def curves(self, values: Floats, theta: Floats) -> Curves:
        slopes, intercepts = self._lines(values)
        scores = slopes[..., None] * theta[:, None, None] + intercepts[..., None]
        logits = scores[:, 0]
        probabilities = np.exp(logits - logits.real.max(axis=1, keepdims=True))
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        scores[:, 1:] -= np.einsum("jkq,jpkq->jpq", probabilities, scores[:, 1:])[:, :, None]
        # Differences first: far in a tail, the sign of this score decides if a score is infinite.
        scores[:, 0] = (slopes[:, 0, :, None] - slopes[:, 0, None]) @ probabilities
        return Curves(probabilities, scores)

    def shifted(self, values: Floats, shift: float) -> Floats:
        moved = values.copy()
        moved[:, 1 - self.n_categories :] -= shift * self._lines(values).slopes[:, 0, 1:]
        return moved

    def _limit_of_intercepts(self, seen: Bools) -> Limit:
        """Without category 0, only the differences between the other intercepts are known."""
        held = [f"d{category}" for category in np.flatnonzero(~seen) if category]
        if seen[0]:
            return Limit(held, held, [])
        return Limit([*held, f"d{seen.argmax()}"], list(numbered("d", 1, seen.size - 1)), [])

    def _mirt_columns(self, values: Floats, scoring: Floats) -> Mapping[str, Floats]:
        top, intercepts = self.n_categories - 1, self._lines(values).intercepts[:, 0]
        names = "a1", *numbered("ak", 0, top), *numbered("d", 0, top)
        return named(names, np.hstack([values[:, :1], scoring, intercepts]))


class PartialCredit(Multinomial):
    """slope_c = c·a1 and intercept_c = d_c (Masters, 1982; Muraki, 1992)."""

    @property
    def names(self) -> tuple[str, ...]:
        return "a1", *numbered("d", 1, self.n_categories - 1)

    def start(self, shares: Floats, slope: float) -> Floats:
        return np.column_stack([np.full(len(shares), slope), self._start_intercepts(shares, slope)])

    def _fill(self, values: Floats, lines: Lines) -> None:
        points = np.arange(self.n_categories)
        lines.slopes[:, 0], lines.slopes[:, 1] = values[:, :1] * points, points
        lines.intercepts[:, 0, 1:] = values[:, 1:]
        lines.intercepts[:, 1 + points[1:], points[1:]] = 1

    def limit(self, seen: Bools) -> Limit:
        return self._limit_of_intercepts(seen)

    def from_irt_pars(self, columns: Mapping[str, Floats]) -> Floats:
        steps = stacked(columns, numbered("b", 1, self.n_categories - 1))
        return np.column_stack([columns["a"], -columns["a"][:, None] * steps.cumsum(axis=1)])

    def columns(self, values: Floats, irt_pars: bool) -> Mapping[str, Floats]:
        if not irt_pars:
            points = np.tile(np.arange(self.n_categories), (len(values), 1))
            return self._mirt_columns(values, points.astype(float))
        steps = -np.diff(values[:, 1:], axis=1, prepend=0) / values[:, :1]
        return {"a": values[:, 0], **named(numbered("b", 1, self.n_categories - 1), steps)}


class PartialCreditSteps(Multinomial):
    """The step from category s − 1 to s has the log odds a1·(θ − b_s) + c."""

    @property
    def names(self) -> tuple[str, ...]:
        return "a1", *numbered("b", 1, self.n_categories - 1), "c"

    def start(self, shares: Floats, slope: float) -> Floats:
        steps = -np.diff(self._start_intercepts(shares, slope), axis=1, prepend=0) / slope
        return np.column_stack([np.full(len(shares), slope), steps, np.zeros(len(shares))])

    def _fill(self, values: Floats, lines: Lines) -> None:
        points, slopes = np.arange(self.n_categories), values[:, :1]
        lines.slopes[:, 0], lines.slopes[:, 1] = slopes * points, points
        lines.intercepts[:, 1, 1:] = -np.cumsum(values[:, 1:-1], axis=1)
        lines.intercepts[:, 0] = slopes * lines.intercepts[:, 1] + values[:, -1:] * points
        lines.intercepts[:, 2:-1] = -slopes[:, None] * (points[1:, None] <= points)
        lines.intercepts[:, -1] = points

    def difficulties(self, values: Floats) -> Floats:
        return values[:, 1:-1] - values[:, -1:] / values[:, :1]

    def straightened(self) -> tuple[Family, range]:
        return _StraightSteps(self.n_categories), range(1, self.n_categories)

    def shifted(self, values: Floats, shift: float) -> Floats:
        return np.hstack([values[:, :1], values[:, 1:-1] + shift, values[:, -1:]])

    def from_irt_pars(self, columns: Mapping[str, Floats]) -> Floats:
        return stacked(columns, self.names)

    def columns(self, values: Floats, irt_pars: bool) -> Mapping[str, Floats]:
        return named(self.names, values)


class Nominal(Multinomial):
    """slope_c = ak_c·a1, with the last ak fixed at the top category's number (Bock, 1972)."""

    @property
    def names(self) -> tuple[str, ...]:
        top = self.n_categories - 1
        return "a1", *numbered("ak", 1, top - 1), *numbered("d", 1, top)

    def start(self, shares: Floats, slope: float) -> Floats:
        leading = np.tile([slope, *range(1, self.n_categories - 1)], (len(shares), 1))
        return np.hstack([leading, self._start_intercepts(shares, slope)])

    def _fill(self, values: Floats, lines: Lines) -> None:
        top = self.n_categories - 1
        inner, scoring = np.arange(1, top), lines.slopes[:, 1]
        scoring[:, inner], scoring[:, top] = values[:, inner], top
        lines.slopes[:, 0] = values[:, :1] * scoring
        lines.slopes[:, 1 + inner, inner] = values[:, :1]
        lines.intercepts[:, 0, 1:] = values[:, top:]
        lines.intercepts[:, 1 + top :, 1:] = np.eye(top)

    def straightened(self) -> tuple[Family, range]:
        return _StraightNominal(self.n_categories), range(1, self.n_categories - 1)

    def limit(self, seen: Bools) -> Limit:
        held, lost, _ = self._limit_of_intercepts(seen)
        inner = np.arange(1, seen.size - 1)
        unseen = [f"ak{category}" for category in inner[~seen[inner]]]
        if seen[0] and seen[-1]:
            return Limit(held + unseen, lost + unseen, [])
        # The outermost categories that were seen now set the origin and unit of the others' ak.
        ends = [f"ak{category}" for category in np.flatnonzero(seen)[[0, -1]] if category in inner]
        return Limit(held + unseen + ends, [*lost, *self.names[: seen.size - 1]], [])

    def from_irt_pars(self, columns: Mapping[str, Floats]) -> Floats:
        slopes, intercepts = (stacked(columns, numbered(x, 1, self.n_categories)) for x in "ac")
        slopes = slopes[:, 1:] - slopes[:, :1]
        unit = slopes[:, -1:] / (self.n_categories - 1)
        return np.hstack([unit, slopes[:, :-1] / unit, intercepts[:, 1:] - intercepts[:, :1]])

    def columns(self, values: Floats, irt_pars: bool) -> Mapping[str, Floats]:
        lines = self._lines(values)
        if not irt_pars:
            return self._mirt_columns(values, lines.slopes[:, 1])
        centred = [line[:, 0] - line[:, 0].mean(axis=1, keepdims=True) for line in lines]
        names = *numbered("a", 1, self.n_categories), *numbered("c", 1, self.n_categories)
        return named(names, np.hstack(centred))


class _StraightSteps(PartialCreditSteps):
    def _fill(self, values: Floats, lines: Lines) -> None:
        super()._fill(np.hstack([np.ones((len(values), 1)), values[:, 1:]]), lines)
        lines.slopes[:, 0] *= values[:, :1]
        lines.intercepts[:, 1] = 0

    def shifted(self, values: Floats, shift: float) -> Floats:
        return np.hstack([values[:, :1], values[:, 1:-1] + shift * values[:, :1], values[:, -1:]])


class _StraightNominal(Nominal):
    def _fill(self, values: Floats, lines: Lines) -> None:
        super()._fill(values, lines)
        inner = np.arange(1, self.n_categories - 1)
        lines.slopes[:, 0, inner], lines.slopes[:, 1, inner] = values[:, inner], 0
        lines.slopes[:, 1 + inner, inner] = 1
