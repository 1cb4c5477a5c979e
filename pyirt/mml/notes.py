"""What a user should be told about a fit."""

import numpy as np

from pyirt.data.responses import Responses
from pyirt.errors import listing
from pyirt.items import ITEM_TYPES
from pyirt.mml.asymptotes import level_slots
from pyirt.mml.estimate import Estimate
from pyirt.mml.grid import MIRT_FIT_NODES, Grid, mirts_grid
from pyirt.mml.likelihood import MarginalLikelihood
from pyirt.mml.patterns import Block
from pyirt.mml.problem import Problem
from pyirt.mml.table import ParameterTable
from pyirt.numerics.arrays import Bools, Floats
from pyirt.numerics.lanes import padded

NOTABLE_LOGLIK_GAP = 0.01
_ASYMPTOTES_PER_PERSON = 0.2
_NOTABLE_WEIGHT = 0.01
_NOTABLE_AT_EDGE = 1e-3


def convergence_faults(estimate: Estimate) -> list[str]:
    free, faults = estimate.free, []
    if estimate.runaway.size:
        faults.append(
            f"No finite estimate exists for {free.table.describe(estimate.runaway)}: the "
            "likelihood rises without end, and the value shown is a limit. Look for duplicate "
            "items, add persons, fix the parameter or give it a prior."
        )
    if estimate.moving.size:
        faults.append(
            f"Not converged after {estimate.iterations} iterations. Still moving: "
            f"{free.table.describe(estimate.moving)}. Raise max_iter or simplify the "
            "model."
        )
    return [*faults, *estimate.faults]


def _suspect_keys(problem: Problem, table: ParameterTable) -> list[str]:
    slopes = table.value[table.slope_rows]
    steepest_falls = slopes.min(axis=1) + slopes.max(axis=1) < 0
    negative = steepest_falls.reshape(len(table.groups), -1).any(axis=0) & (
        not table.is_exploratory
    )
    if negative.any():
        negative &= [family.is_ordered for family in table.families]
    notes = []
    if negative.any():
        notes.append(f"Negative slope, so check the scoring key: {_items(table, negative)}.")
    cannot_turn = [not ITEM_TYPES[name].can_turn for name in problem.itemtypes]
    if any(cannot_turn) and problem.estimates:
        notes += problem.sample.key_notes(cannot_turn & ~negative)
    return notes


def _items(table: ParameterTable, chosen: Bools) -> str:
    return listing(table.items[item] for item in np.flatnonzero(chosen))


def _closed_gaps(responses: Responses) -> list[str]:
    distinct = set(responses.categories)
    pooled = set().union(*distinct)
    gapped = {c for c in distinct if c and any(c[0] < x < c[-1] for x in pooled.difference(c))}
    if not gapped:
        return []
    items = (
        name for name, c in zip(responses.items, responses.categories, strict=True) if c in gapped
    )
    return [f"Nobody chose a middle code, so the categories above it move down: {listing(items)}."]


def estimate_notes(problem: Problem, estimate: Estimate, table: ParameterTable) -> list[str]:
    notes = _suspect_keys(problem, table) + _closed_gaps(problem.responses)
    if table.inestimable:
        notes.append(f"Not estimable, for lack of answers: {table.describe(table.inestimable)}.")
    unheld = np.count_nonzero(table.is_probability[:-1] & table.free & (table.prior == "none"))
    if problem.estimates and unheld > _ASYMPTOTES_PER_PERSON * problem.n_persons:
        notes.append(
            "With so many items for these persons, asymptotes and slopes come out too high "
            "together. Give the asymptotes a prior, such as PRIOR = (..., g, norm, -1.4, 0.5)."
        )
    if problem.estimates and (level := np.unique(level_slots(table) % len(table.items))).size:
        notes.append(
            "The likelihood is all but flat, because without a slope the intercept and asymptotes "
            f"cannot be told apart: {listing(table.items[item] for item in level)}."
        )
    if problem.free.priors and abs(problem.prior_weight - 1) > _NOTABLE_WEIGHT:
        notes.append(
            "Priors count as if the mean weight were 1. In mirt, large weights drown them."
        )
    free, x = estimate.free, estimate.x
    at_bound = ((x <= free.bounds[0]) | (x >= free.bounds[1])) & (np.abs(x) < free.limits)
    if at_bound.any():
        notes.append(f"At a bound: {table.describe(free.rows[at_bound])}.")
    return notes


def cut_off_note(grid: Grid) -> str:
    return (
        f"The fixed grid from {grid.low:g} to {grid.high:g} cuts off the ability distribution, "
        "which biases the estimates. Widen theta_lim, or leave out compat, quadpts and theta_lim."
    )


def cut_off_notes(likelihood: MarginalLikelihood) -> list[str]:
    grid = likelihood.grid
    # As a density, so that the spacing does not matter.
    density = likelihood.edge_weight / likelihood.totals.sum() / grid.spacing
    if grid.standardised or likelihood.free.table.histogram or density < _NOTABLE_AT_EDGE:
        return []
    return [cut_off_note(grid)]


def grid_notes(
    ours: MarginalLikelihood, x: Floats, blocks: list[list[Block]], mean_weight: float
) -> list[str]:
    """Says so if mirt's fixed grid would change the answer."""
    is_standard = (ours.latent == (0, 1)).all() and ours.shifts is None
    if not ours.grid.standardised or (is_standard and ours.grid.n <= padded(MIRT_FIT_NODES)):
        return []
    theirs = MarginalLikelihood(ours.free, blocks, mirts_grid(1))
    theirs.evaluate(x)
    if (gap := abs(theirs.loglik - ours.loglik)) < NOTABLE_LOGLIK_GAP * mean_weight:
        return []
    return [
        f"mirt's fixed grid is too coarse or narrow for these data: it misses the log-likelihood "
        f"by {gap:.3g}. This fit used {ours.grid.n} nodes; compat=True uses mirt's."
    ]
