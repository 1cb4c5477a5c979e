"""What to tell someone who scores with one model both in pyirt and in mirt."""

from dataclasses import replace

import numpy as np

import pyirt
from pyirt.models.calculator import NativeCalculator

_NOTED_GAP = 0.005
_REMEDY = "compat=True gives mirt's."


def wrong_in_mirt(model: pyirt.ItemModel) -> list[str]:
    note = "mirt's scores of an exploratory model are wrong, so they differ from pyirt's."
    return [note] * model.table.is_exploratory


def measured_gap(fit: pyirt.ItemModel) -> list[str]:
    """Between the EAP scores of a fit's own persons, with one factor."""
    if fit.compat or fit.table.n_factors > 1 or not isinstance(fit, pyirt.MirtFit):
        return []
    table = fit.table
    ours, theirs = (
        replace(fit, compat=compat, calculator=NativeCalculator(own, compat)).fscores()
        for own, compat in ((table, False), (replace(table, histogram=None), True))
    )
    gap = np.nanmax(np.abs(ours - theirs))
    return [f"mirt's own scores differ from pyirt's by up to {gap:.2g}. {_REMEDY}"] * bool(
        gap > _NOTED_GAP
    )


def score_notes(fit: pyirt.MirtFit) -> list[str]:
    table, notes = fit.table, wrong_in_mirt(fit) + measured_gap(fit)
    if not fit.compat and table.n_factors > 1 and not table.is_exploratory:
        notes.append(f"mirt scores several factors on fewer nodes, so scores can differ. {_REMEDY}")
    if not fit.compat and table.n_factors == 1 and table.is_probability.any():
        notes.append(
            f"mirt's WLE for items with asymptotes is not Warm's, as pyirt's is. {_REMEDY}"
        )
    return notes
