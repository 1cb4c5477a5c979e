"""Percentile curves over the cases that they were fitted to."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps, pyplot
from matplotlib.axes import Axes
from scipy.special import ndtri

from pyirt.errors import ModelError
from pyirt.norming.ages import group_means
from pyirt.norming.conventional import Bracketed
from pyirt.norming.result import FittedNorms, Norms
from pyirt.norming.sample import NormSample
from pyirt.numerics.arrays import Floats

_MOST_POINTS, _MOST_GROUPS, _FEWEST_IN_GROUP = 5000, 24, 30


def _observed(raw: Floats, weights: Floats, shares: Floats) -> Floats:
    values, value_of = np.unique(raw, return_inverse=True)
    tied = np.bincount(value_of, weights) / weights.sum()
    return np.interp(shares, np.cumsum(tied) - tied / 2, values)


def _title(norms: Norms) -> str:
    has_cases = isinstance(norms, FittedNorms)
    return "Fitted (lines) and observed (dots) percentiles" if has_cases else "Fitted percentiles"


def _draw_cases(sample: NormSample, shares: Floats, colours: Floats, ax: Axes) -> None:
    drawn = slice(None, None, -(-sample.raw.size // _MOST_POINTS))
    ax.plot(sample.ages[drawn], sample.raw[drawn], ".", color="0.75", markersize=2, alpha=0.6)
    groups = sample.ages
    if np.unique(groups).size > _MOST_GROUPS:
        groups = group_means(groups, int(np.clip(groups.size // 100, 6, _MOST_GROUPS)), True)
    labels, sizes = np.unique(groups, return_counts=True)
    labels = labels[sizes >= min(_FEWEST_IN_GROUP, sizes.max())]
    of_raw = 1 - shares if sample.descend else shares
    observed = [
        _observed(sample.raw[groups == g], sample.case_weights[groups == g], of_raw) for g in labels
    ]
    for points, colour in zip(np.transpose(observed), colours, strict=True):
        ax.plot(labels, points, "o", color=colour, markersize=4)


def percentile_plot(norms: Norms, percentiles: Sequence[float], ax: Axes | None) -> Axes:
    shares = np.unique(np.asarray(percentiles, float))[::-1] / 100
    if not (shares.size and 0 < shares[-1] <= shares[0] < 1):
        raise ModelError("percentiles must lie between 0 and 100, such as [10, 50, 90].")
    ax = ax or pyplot.subplots(figsize=(8, 5.5), layout="constrained")[1]
    if not norms.outline.has_age:
        return _one_population(norms, ax)
    scale, colours = norms.outline.scale, colormaps["viridis"](np.linspace(0, 0.9, shares.size))
    if isinstance(norms, FittedNorms):
        _draw_cases(norms.sample, shares, colours, ax)
    ages = norms.groups if isinstance(norms, Bracketed) else np.linspace(*norms.age_range, 101)
    levels = scale.shown(scale.mean + scale.sd * ndtri(shares))
    curves = norms.predict_raw(levels[:, None], ages).clip(*norms.raw_range)
    for share, curve, colour in zip(shares, curves, colours, strict=True):
        ax.plot(ages, curve, color=colour, label=f"{100 * share:g}")
    ax.legend(title="Percentile", loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    ax.set(xlabel="Age", ylabel="Raw score", title=_title(norms))
    return ax


def _one_population(norms: Norms, ax: Axes) -> Axes:
    scale, shares = norms.outline.scale, np.linspace(0.01, 0.99, 50)
    if isinstance(norms, FittedNorms):
        sample = norms.sample
        of_raw = 1 - shares if sample.descend else shares
        ax.plot(
            _observed(sample.raw, sample.case_weights, of_raw),
            100 * shares,
            "o",
            color="0.5",
            markersize=3,
        )
    fitted = norms.predict_raw(scale.shown(scale.mean + scale.sd * ndtri(shares)))
    ax.plot(fitted.clip(*norms.raw_range), 100 * shares)
    ax.set(xlabel="Raw score", ylabel="Percentile", title=_title(norms))
    return ax
