"""Andersen's (1973) likelihood-ratio test of the Rasch model."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from pyirt import BACKEND
from pyirt.cml.fit import estimate
from pyirt.cml.problem import RaschProblem, specify
from pyirt.cml.splits import Split, split_persons
from pyirt.data.responses import item_index
from pyirt.display import Displayed
from pyirt.numerics.arrays import Floats

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class AndersenTest(Displayed):
    """The result of `andersen_test`: the `statistic`, its `df` and `pvalue`, and `notes`."""

    statistic: float
    df: int
    pvalue: float
    notes: tuple[str, ...]
    backend: str
    problem: RaschProblem
    split: Split
    difficulties: Floats  # (all items, groups)

    def itempar(self) -> "pd.DataFrame":
        """Each group's difficulties, centred on the items that it was fitted with."""
        import pandas as pd

        groups = pd.Index(list(self.split.samples), name="group")
        return pd.DataFrame(
            self.difficulties.copy(), item_index(self.problem.responses.items), groups
        )

    def _headline(self) -> list[str]:
        sizes = (f"{label} {part.persons.size:,}" for label, part in self.split.samples.items())
        return [
            f"Andersen's test, split by {self.split.rule or 'a variable'}, by {self.backend}",
            f"LR = {self.statistic:.4f}, df = {self.df}, p = {self.pvalue:.3g}",
            f"Persons: {', '.join(sizes)}",
        ]

    def main_table(self) -> "pd.DataFrame":
        return self.itempar()


def andersen_test(
    data: Any, split: Any = "median", weights: Any = None, *, tol: float | None = None
) -> AndersenTest:
    """Test whether groups of persons share their Rasch difficulties.

    LR is twice the gain in log-likelihood from fitting the groups apart. An item that does not
    vary in a group is left out of that group's fit, and costs one degree of freedom.

    Parameters
    ----------
    data, weights, tol
        As for `raschmodel`.
    split
        ``"median"`` or ``"mean"`` of the sum score, with ties in the low group; or a group for
        each person.
    """
    from scipy.special import chdtrc

    problem = specify(data, weights, tol)
    parts = split_persons(problem, split)
    whole = estimate(problem.sample, tol)
    fits = [estimate(sample, tol) for sample in parts.samples.values()]
    statistic = max(2 * (sum(fit.loglik for fit in fits) - whole.loglik), 0.0)
    df = sum(fit.difficulties.size - 1 for fit in fits) - (whole.difficulties.size - 1)

    difficulties = np.full((len(problem.responses.items), len(fits)), np.nan)
    for column, sample, fit in zip(difficulties.T, parts.samples.values(), fits, strict=True):
        column[sample.kept_items] = fit.difficulties
    faults = [fault for fit in (whole, *fits) for fault in fit.faults]
    return AndersenTest(
        statistic=statistic,
        df=df,
        pvalue=float(chdtrc(df, statistic)),
        notes=(*faults, *parts.notes(problem.sample)),
        backend=BACKEND,
        problem=problem,
        split=parts,
        difficulties=difficulties,
    )
