"""A conditional fit's items, with a normal ability."""

import warnings

import pandas as pd

from pyirt.cml.problem import RaschProblem
from pyirt.errors import DataWarning, ModelError, listing
from pyirt.mml.table import LATENT
from pyirt.models.fit import mirt
from pyirt.models.from_coef import from_coef
from pyirt.models.model import ItemModel


def marginal_model(problem: RaschProblem, thresholds: pd.DataFrame, backend: str) -> ItemModel:
    design, kept = problem.whole.design, problem.sample.kept_items
    sizes = [len(codes) for codes in problem.responses.of_items(kept).categories]
    if (lacks := design.possible.sum(axis=1) < sizes).any():
        raise ModelError(
            f"Nobody chose some category of {listing(thresholds.index[kept][lacks])}, so it has no "
            "threshold to score with. Fit with nullcats='downcode', or merge categories."
        )
    steps = thresholds[kept].rename(columns=lambda name: f"b{name[1:]}")
    pars = from_coef(steps, "Rasch").parameters[["item", "name", "value"]]
    pars = pars.assign(free=pars["item"] == LATENT)
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # the fit gave them
        fit = mirt(problem.responses, 1, "Rasch", survey_weights=problem.weights, pars=pars)
    origin = f"The items are from a conditional fit by {backend}."
    notes = (origin, *problem.notes, *(() if fit.converged else fit.notes[:1]))
    return ItemModel(
        notes, fit.backend, fit.codebook, fit.itemtypes, fit.table, False, fit.calculator
    )
