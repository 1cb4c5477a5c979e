"""A model fitted by conditional maximum likelihood, from either backend."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from pyirt.cml.problem import MODELS, RaschProblem
from pyirt.data.answers import Answers
from pyirt.data.responses import item_index
from pyirt.data.selection import chosen_items
from pyirt.display import Displayed
from pyirt.numerics.arrays import Bools, Floats

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from pyirt.models.model import ItemModel


class Scale(Protocol):
    """What a backend computes after the fit. Items are the kept ones; `ref` marks the origin's.

    The last axis of a result holds the estimate, and with `se` its standard error.
    """

    @property
    def coefficients(self) -> Floats: ...

    @property
    def covariance(self) -> Floats: ...

    def itempar(self, ref: Bools, se: bool) -> Floats: ...

    def threshpar(self, ref: Bools, se: bool) -> Floats:
        """(items, categories - 1, 1 or 2)"""

    def personpar(self, ref: Bools, answers: Answers) -> Floats:
        """(persons, 2)"""

    def estfun(self) -> Floats:
        """(the sample's persons, coefficients)"""


@dataclass(frozen=True, eq=False, repr=False)
class RaschFit(Displayed):
    """The result of `raschmodel`, `pcmodel` or `rsmodel`.

    Attributes
    ----------
    loglik, npar, aic, bic
        The conditional log-likelihood, the number of free parameters and the information criteria.
    converged, notes, backend
        Whether the optimum was reached, what you should know, and what computed the numbers.
    """

    loglik: float
    npar: int
    aic: float
    bic: float
    converged: bool
    notes: tuple[str, ...]
    backend: str
    problem: RaschProblem
    scale: Scale

    def _ref(self, ref: Any) -> Bools:
        return chosen_items(self.problem.sample.items, ref, "ref")

    def _by_item(self, rows: Floats, columns: list[str]) -> "pd.DataFrame":
        import pandas as pd

        values = np.full((len(self.problem.responses.items), len(columns)), np.nan)
        values[self.problem.sample.kept_items] = rows
        return pd.DataFrame(values, item_index(self.problem.responses.items), columns)

    def itempar(self, ref: Any = None, *, se: bool = False) -> Any:
        """Each item's difficulty, the mean of its thresholds; those of the `ref` items sum to 0.

        A Series, or with `se` a DataFrame. An item that was left out has NaN.
        """
        table = self._by_item(
            self.scale.itempar(self._ref(ref), se), ["difficulty", "se"][: 1 + se]
        )
        return table if se else table["difficulty"]

    def threshpar(self, ref: Any = None, *, se: bool = False) -> "pd.DataFrame":
        """The ability `Cc` at which categories c − 1 and c are equally likely.

        The thresholds of the `ref` items, by default all, sum to 0.
        """
        found = self.scale.threshpar(self._ref(ref), se)
        names = [f"C{step + 1}" for step in range(found.shape[1])]
        columns = names + [f"SE_{name}" for name in names if se]
        return self._by_item(found.transpose(0, 2, 1).reshape(len(found), -1), columns)

    def personpar(self, ref: Any = None, *, personwise: bool = False) -> "pd.DataFrame":
        """The maximum likelihood `theta` and `se` of each sum score on all items but the extremes.

        With `personwise`, those of each person on the items answered; NaN for an extreme score.
        The origin is that of `threshpar(ref)`.
        """
        import pandas as pd

        problem, design = self.problem, self.problem.whole.design
        if personwise:
            rows, answers, index = (
                problem.sample.persons,
                problem.sample.answers,
                problem.responses.persons,
            )
        else:
            # Any answers with the right sum will do.
            room = design.top - design.low
            rows, scores = np.arange(room.sum() - 1), np.arange(1, room.sum())
            filled = np.clip(scores[:, None] - (room.cumsum() - room), 0, room)
            answers = Answers.from_matrix((design.low + filled).astype(float))
            index = pd.Index(scores + design.low.sum(), name="score")
        values = np.full((len(index), 2), np.nan)
        values[rows] = self.scale.personpar(self._ref(ref), answers)
        values[np.isinf(values[:, 0])] = np.nan
        return pd.DataFrame(values, pd.Index(index), ["theta", "se"])

    def _names(self) -> "pd.Index[Any]":
        return item_index(tuple(self.problem.whole.design.labels(self.problem.sample.items)[1:]))

    def coef(self) -> "pd.Series[float]":
        """psychotools' coefficients, which fix the first item's first threshold at 0."""
        import pandas as pd

        return pd.Series(self.scale.coefficients.copy(), self._names(), name="difficulty")

    @property
    def vcov(self) -> "pd.DataFrame":
        """The covariance of `coef()`."""
        import pandas as pd

        return pd.DataFrame(self.scale.covariance.copy(), self._names(), self._names())

    def estfun(self) -> "pd.DataFrame":
        """Each person's weighted contribution to the gradient by `coef()`."""
        import pandas as pd

        persons = pd.Index(self.problem.responses.persons)
        values = np.zeros((persons.size, self.npar))
        values[self.problem.sample.persons] = self.scale.estfun()
        return pd.DataFrame(values, persons, self._names())

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The Wright map: thresholds beside the abilities of those without an extreme score."""
        from pyirt.plots.wright import wright_map

        sample = self.problem.sample
        abilities = self.personpar(personwise=True)["theta"].to_numpy()[sample.persons]
        thresholds, items = self.threshpar().to_numpy(), self.problem.responses.items
        return wright_map(abilities, sample.weights, thresholds, items, ax)

    def as_model(self) -> "ItemModel":
        """The same items as a model that scores new persons, on the scale of `threshpar()`.

        The mean and variance of ability, which EAP and MAP need, are estimated from these data.
        """
        from pyirt.cml.marginal import marginal_model

        return marginal_model(self.problem, self.threshpar(), self.backend)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `as_model()` as a JSON file for `pyirt.load`."""
        self.as_model().save(path)

    def _headline(self) -> list[str]:
        sample = self.problem.sample
        state = "Converged" if self.converged else "NOT converged"
        return [
            f"Conditional {MODELS[self.problem.model]} model of {sample.persons.size:,} persons × "
            f"{len(sample.items):,} items, by {self.backend}",
            f"{state}; {self.npar} parameters",
            f"Log-likelihood {self.loglik:.3f}, AIC {self.aic:.3f}, BIC {self.bic:.3f}",
        ]

    def main_table(self) -> "pd.DataFrame":
        return self.itempar().to_frame() if self.problem.model == "Rasch" else self.threshpar()
