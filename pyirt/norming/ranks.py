"""Norm scores from ranks within groups."""

import numpy as np
from scipy.special import ndtri

from pyirt.norming.scale import Scale
from pyirt.numerics.arrays import Floats

# cNORM's `method` numbers: Blom, Tukey, van der Waerden, Rankit, Levenbach, Filliben, Yu & Huang.
RANK_CONSTANTS = {1: 3 / 8, 2: 1 / 3, 3: 0.0, 4: 1 / 2, 5: 0.3, 6: 0.3175, 7: 0.326}


def rank_norms(raw: Floats, group: Floats, weights: Floats, method: int, scale: Scale) -> Floats:
    """Each case's normal score in its group. Tied cases share their middle rank."""
    order = np.lexsort((raw, group))
    new_group = np.diff(group[order], prepend=np.nan) != 0
    new_tie = new_group | (np.diff(raw[order], prepend=np.nan) != 0)
    tie_of = np.cumsum(new_tie) - 1
    tied_weights, tied_cases = np.bincount(tie_of, weights[order]), np.bincount(tie_of)

    constant, percentiles = RANK_CONSTANTS[method], []
    firsts = np.flatnonzero(new_group[new_tie])[1:]
    for weight, cases in zip(
        np.split(tied_weights, firsts), np.split(tied_cases, firsts), strict=True
    ):
        n = cases.sum()
        ranks = n * (np.cumsum(weight) - weight / 2) / weight.sum() + 0.5
        percentiles.append((ranks - constant) / (n + 1 - 2 * constant))
    norms = np.empty(raw.size)
    norms[order] = (scale.mean + scale.sd * ndtri(np.concatenate(percentiles)))[tie_of]
    return norms
