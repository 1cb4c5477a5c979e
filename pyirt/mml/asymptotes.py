"""Items whose curve is level wherever the persons are, so that only an asymptote shows."""

import numpy as np

from pyirt.mml.free import FreeParameters
from pyirt.mml.population import mean_and_sd
from pyirt.mml.table import ParameterTable
from pyirt.numerics.arrays import Bools, Floats, Ints

_REACH_IN_SDS, _NEGLIGIBLE_LOGIT = 5.0, 12.0
_LEVEL_SD = 0.1  # of the logit over the persons


def _logits(table: ParameterTable) -> tuple[Ints, Floats, Floats]:
    """The slots with asymptotes, and the mean and SD of their logits over the persons."""
    slots = np.flatnonzero(table.is_probability[table.item_rows].any(axis=1))
    groups, slopes = slots // len(table.items), table.value[table.slope_rows[slots]]
    means = mean_and_sd(table, 0)[:, :1] if table.regression else table.value[table.mean_rows]
    centres = (slopes * means[groups]).sum(axis=1)
    variances = np.einsum("jf,jfg,jg->j", slopes, table.value[table.cov_rows][groups], slopes)
    return slots, centres + table.value[table.item_rows[slots, table.n_factors]], np.sqrt(variances)


def endless_intercepts(free: FreeParameters, x: Floats) -> Ints:
    """Rows. An item that is solved only by chance is as hard as one likes, if its slope is held."""
    if not free.table.is_probability.any():
        return free.rows[:0]
    slots, means, sds = _logits(table := free.table_at(x))
    rows = table.item_rows[slots, table.n_factors]
    is_far = np.abs(means) - _REACH_IN_SDS * sds > _NEGLIGIBLE_LOGIT
    is_far &= table.free[rows] & (table.prior[rows] == "none")
    places = free.place_of_row[rows]
    return np.asarray(free.rows[np.setdiff1d(places[is_far], places[~is_far])])


def level_slots(table: ParameterTable) -> Ints:
    """Without a slope, any asymptotes fit as well as others with the right intercept."""
    if not table.is_probability.any():
        return table.item_rows[:0, 0]
    slots, _, sds = _logits(table)
    is_loose = np.append(table.free & (table.prior == "none"), False)
    rows = table.item_rows[slots]
    has_loose_asymptote = (is_loose & table.is_probability)[rows].any(axis=1)
    is_level: Bools = (sds < _LEVEL_SD) & has_loose_asymptote & is_loose[rows[:, table.n_factors]]
    return slots[is_level]
