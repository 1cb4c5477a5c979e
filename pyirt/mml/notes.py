"""What a user should be told about a fit."""

import numpy as np

from pyirt.errors import listing
from pyirt.mml.estimate import Estimate
from pyirt.mml.grid import MIRT_LIMITS, MOST_NODES, Grid
from pyirt.mml.likelihood import MarginalLikelihood
from pyirt.mml.patterns import Block
from pyirt.mml.problem import MIRT_FIT_NODES
from pyirt.mml.table import ParameterTable

_NOTABLE_LOGLIK_GAP = 0.01


def convergence_faults(estimate: Estimate) -> list[str]:
    free = estimate.likelihood.free
    faults = []
    runaway = np.abs(estimate.x) >= free.limits
    if runaway.any():
        faults.append(
            f"No finite estimate exists for {free.table.describe(free.rows[runaway])}: the "
            "likelihood rises without end, and the value shown is a limit. Look for duplicate "
            "items, add persons, or fix the parameter."
        )
    if estimate.moving.size:
        faults.append(
            f"Not converged after {estimate.iterations} iterations. Still moving: "
            f"{free.table.describe(free.rows[estimate.moving])}. Raise max_iter or simplify the "
            "model."
        )
    if not estimate.grid_is_accurate:
        faults.append(f"The integration is still inaccurate with {MOST_NODES} nodes.")
    return faults


def estimate_notes(table: ParameterTable) -> list[str]:
    notes = []
    negative = np.flatnonzero(table.value[table.item_rows[:, 0]] < 0) % len(table.items)
    if negative.size:
        items = listing(table.items[item] for item in np.unique(negative))
        notes.append(f"Negative slope, so check the scoring key: {items}.")
    if table.inestimable:
        notes.append(f"Not estimable, for lack of answers: {table.describe(table.inestimable)}.")
    slack = 1e-9 * np.abs(table.value)
    at_bound = (table.value <= table.lower + slack) | (table.value >= table.upper - slack)
    if (rows := np.flatnonzero(at_bound & table.free)).size:
        notes.append(f"At a bound: {table.describe(rows)}.")
    return notes


def grid_notes(estimate: Estimate, blocks: list[list[Block]], mean_weight: float) -> list[str]:
    """Says so if mirt's fixed grid would change the answer."""
    ours = estimate.likelihood
    is_standard = (ours.latent == (0, 1)).all()
    if not ours.grid.standardised or (is_standard and ours.grid.n <= MIRT_FIT_NODES):
        return []
    theirs = MarginalLikelihood(ours.free, blocks, Grid(MIRT_FIT_NODES, *MIRT_LIMITS, False))
    theirs.evaluate(estimate.x)
    if (gap := abs(theirs.loglik - ours.loglik)) < _NOTABLE_LOGLIK_GAP * mean_weight:
        return []
    return [
        f"mirt's fixed grid is too coarse or narrow for these data: it misses the log-likelihood "
        f"by {gap:.3g}. This fit used {ours.grid.n} nodes; compat=True gives mirt's numbers."
    ]
