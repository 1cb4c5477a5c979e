"""Times one Python peer on one input. `run.py` starts this in the peers' own environment."""

import json
import sys

import numpy as np

from timing import median_seconds


def pypi_mirt(data, task):
    import mirt

    coded = np.nan_to_num(data, nan=-1).astype(int)

    def fit():
        return mirt.fit_mirt(coded, compute_standard_errors=task == "se")

    result = fit()
    slopes = np.ravel(result.model.discrimination)
    work = (lambda: mirt.fscores(result, coded)) if task == "eap" else fit
    return work, slopes, -slopes * np.ravel(result.model.difficulty)


def theta_irt(data, task):
    import jax
    import theta

    model = theta.fit(data, "2PL")
    tasks = {
        "fit": lambda: theta.fit(data, "2PL").a,
        "se": lambda: theta.fit(data, "2PL").standard_errors(data),
        "eap": lambda: model.score(data, method="EAP"),
    }
    slopes = np.asarray(model.a, float)
    return lambda: jax.block_until_ready(tasks[task]()), slopes, -slopes * np.asarray(model.b)


if __name__ == "__main__":
    peer, task, path = sys.argv[1:]
    work, slopes, intercepts = {"mirt": pypi_mirt, "theta-irt": theta_irt}[peer](
        np.load(path), task
    )
    estimates = np.column_stack([slopes, intercepts]).ravel().tolist()
    print(json.dumps({"seconds": median_seconds(work, task != "fit"), "estimates": estimates}))
