"""The bands of age that printed tables cover."""

import math
from typing import TYPE_CHECKING

import numpy as np

from pyirt.numerics.arrays import ROUNDING, Floats

if TYPE_CHECKING:
    from pyirt.norming.result import Norms

USUAL_SHIFT = 0.25  # SDs by which a norm may move within a band
# Each is a whole multiple of the next.
_WIDTHS = 10_000, 5000, 1000, 500, 100, 50, 10, 5, 1, 1 / 2, 1 / 4, 1 / 12, 1 / 24, 1 / 48


def even_edges(youngest: float, oldest: float, width: float) -> Floats:
    first, last = math.floor(youngest / width + ROUNDING), math.ceil(oldest / width - ROUNDING)
    return np.asarray(width * np.arange(first, max(last, first + 1) + 1), float)


def middles(norms: "Norms", edges: Floats) -> Floats:
    """Of the part of each band that the sample covers."""
    covered = edges.clip(*norms.age_range)
    return np.asarray((covered[1:] + covered[:-1]) / 2)


def shifts(norms: "Norms", edges: Floats) -> Floats:
    """How many SDs the norm of each band's median score moves over the band."""
    scale, ages, covered = norms.outline.scale, middles(norms, edges), edges.clip(*norms.age_range)
    raw = norms.model.predict_raw(np.full(ages.size, scale.mean), ages).clip(*norms.raw_range)
    limits = scale.around_mean(10)
    found = [norms.model.predict_norm(raw, a, limits) for a in (covered[:-1], ages, covered[1:])]
    return np.asarray(np.ptp(found, axis=0) / scale.sd)


def usual_edges(norms: "Norms", most: int) -> Floats:
    """Round bands, split where norms move fast. If there are too many, norms may move more."""
    tolerated = USUAL_SHIFT
    while (edges := _split_edges(norms, tolerated)).size > most + 1:
        tolerated *= 1.5
    return edges


def _split_edges(norms: "Norms", tolerated: float) -> Floats:
    youngest, oldest = norms.age_range
    widths = [w for w in _WIDTHS if w <= (oldest - youngest) / 3] or [(oldest - youngest) / 10]
    edges = even_edges(youngest, oldest, widths[0])
    for width in widths[1:]:
        covered = edges.clip(youngest, oldest)
        too_wide = np.flatnonzero(shifts(norms, edges) > tolerated)
        if not too_wide.size:
            break
        parts = (even_edges(covered[band], covered[band + 1], width) for band in too_wide)
        edges = np.unique(np.concatenate([edges, *parts]).round(12))
        first = np.searchsorted(edges, youngest + ROUNDING * width) - 1
        edges = edges[first : np.searchsorted(edges, oldest - ROUNDING * width) + 1]
    return edges
