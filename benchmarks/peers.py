"""Times one Python peer on one input. `run.py` starts this in the peers' own environment."""

import json
import sys

import numpy as np

from timing import median_seconds
from workloads import factor_syntax


def pypi_mirt(data, itemtype, task):
    import mirt
    from mirt.diagnostics.itemfit import compute_itemfit

    coded, model = (
        np.nan_to_num(data, nan=-1).astype(int),
        {"graded": "GRM"}.get(itemtype, itemtype),
    )

    def fit():
        return mirt.fit_mirt(coded, model, compute_standard_errors=task == "se")

    result = fit()
    tasks = {
        "fit": fit,
        "se": fit,
        "S_X2": lambda: compute_itemfit(result.model, coded, statistics=["S_X2"]),
        "M2": lambda: mirt.compute_m2(result.model, coded),
    }
    work = tasks.get(task, lambda: mirt.fscores(result, coded, task))
    return work, lambda: (result.model.discrimination, result.model.difficulty)


def theta_irt(data, itemtype, task):
    import jax
    import theta

    if itemtype == "graded" or task in ("WLE", "S_X2", "M2"):
        return None
    model = theta.fit(data, itemtype)
    tasks = {
        "fit": lambda: theta.fit(data, itemtype).a,
        "se": lambda: theta.fit(data, itemtype).standard_errors(data),
    }
    work = tasks.get(task, lambda: model.score(data, method=task))
    return lambda: jax.block_until_ready(work()), lambda: (model.a, model.b)


def several_factors(data, task):
    """Only PyPI's mirt has them."""
    import mirt

    coded, options = data.astype(int), {"compute_standard_errors": False}
    return {
        "confirmatory": lambda: mirt.fit_mirt(coded, "2PL", spec=factor_syntax(3, 10), **options),
        "bifactor": lambda: mirt.bfactor(coded, np.arange(30) // 10, **options),
        "exploratory": lambda: mirt.fit_mirt(coded, "2PL", n_factors=2, **options),
    }[task]


def measure(peer, itemtype, task, path):
    """None if the peer lacks the feature."""
    if itemtype == "factors":
        work = several_factors(np.load(path), task) if peer == "mirt" else None
        return work and {"seconds": median_seconds(work, warm_up=False)}
    found = {"mirt": pypi_mirt, "theta-irt": theta_irt}[peer](np.load(path), itemtype, task)
    if found is None:
        return None
    result = {"seconds": median_seconds(found[0], warm_up=task != "fit")}
    if itemtype == "2PL":
        slopes, difficulties = (np.ravel(column).astype(float) for column in found[1]())
        result["estimates"] = np.column_stack([slopes, -slopes * difficulties]).ravel().tolist()
    return result


if __name__ == "__main__":
    print(json.dumps(measure(*sys.argv[1:])))
