"""How often 95% intervals cover the truth, by simulation. Prints a Markdown table.

The exit status is 1 if a design's coverage lies outside 93% to 97%.
"""

import argparse
import sys

import numpy as np
import pandas as pd

import pyirt

SLOPES, LOCATIONS = np.linspace(0.8, 1.9, 8), np.linspace(-1.2, 1.2, 8)[[3, 6, 0, 5, 2, 7, 1, 4]]
BINARY = pyirt.from_coef({"a": SLOPES, "b": LOCATIONS}, "2PL")
STEPS = {"a": SLOPES, "b1": LOCATIONS - 0.8, "b2": LOCATIONS, "b3": LOCATIONS + 0.8}
SCALAR = ["slopes", "intercepts", "free_means", "free_var"]


def simple(model, n, missing=0.0, **options):
    def draw(random):
        data = model.simulate(n, seed=random)
        data = data.mask(random.random(data.shape) < missing)
        return pyirt.mirt(data, 1, model.itemtypes, se=True, **options), model, {}

    return draw


def two_groups(random):
    group = np.arange(2000) % 2
    data = BINARY.simulate(theta=random.normal(0.5 * group, 1 + 0.3 * group), seed=random)
    fit = pyirt.multiple_group(data, group=group, invariance=SCALAR, se=True)
    return fit, BINARY, {"MEAN_1": 0.5, "COV_11": 1.69}


def regression(random):
    people = pd.DataFrame({"x": random.normal(size=1000), "z": random.integers(0, 2, 1000)})
    data = BINARY.simulate(theta=random.normal(0.5 * people.x - 0.3 * people.z), seed=random)
    fit = pyirt.mirt(data, covdata=people, formula="~ x + z", se=True)
    return fit, BINARY, {"F1_x": 0.5, "F1_z": -0.3}


def unequal_weights(random):
    """The able are up to five times as likely to be sampled, so the weights matter."""
    theta = random.normal(size=4000)
    chances = 0.15 + 0.6 / (1 + np.exp(-2 * theta))
    sampled = random.random(theta.size) < chances
    data = BINARY.simulate(theta=theta[sampled], seed=random)
    return pyirt.mirt(data, survey_weights=100 / chances[sampled], se=True), BINARY, {}


def clusters(random):
    """60 schools of 30 in 10 strata, with a fifth of the variance between schools."""
    school = np.arange(60).repeat(30)
    theta = random.normal(random.normal(0, 0.2**0.5, 60)[school], 0.8**0.5)
    weights = random.lognormal(0, 0.4, 60)[school] * random.lognormal(0, 0.3, school.size)
    data = BINARY.simulate(theta=theta, seed=random)
    return pyirt.mirt(data, survey_weights=weights, cluster=school, strata=school % 10), BINARY, {}


DESIGNS = {
    "2PL, 1,000 persons": simple(BINARY, 1000),
    "2PL, cross-products": simple(BINARY, 1000, se_type="crossprod"),
    "2PL, sandwich": simple(BINARY, 1000, se_type="sandwich"),
    "graded, 20% missing": simple(pyirt.from_coef(STEPS, "graded"), 1000, 0.2),
    "gpcm": simple(pyirt.from_coef(STEPS, "gpcm"), 1000),
    "two groups": two_groups,
    "latent regression": regression,
    "weights that depend on ability": unequal_weights,
    "weights, clusters and strata": clusters,
}


def coverage(design, replications, seed=0):
    """For each parameter, in both parameterisations, the share of intervals that cover it."""
    covered = []
    for replication in range(replications):
        fit, model, latent = DESIGNS[design](np.random.default_rng([seed, replication]))
        found = pd.concat([fit.confint(), fit.confint(irt_pars=True)]).reset_index()
        found = found[found.name != "a"].drop_duplicates(["item", "name"])
        known = model.coef().to_dict() | model.coef(irt_pars=True).to_dict()
        truth = [
            latent[name] if name in latent else known[name][item]
            for item, name in zip(found["item"], found.name, strict=True)
        ]
        covered.append(((found["CI_2.5"] < truth) & (found["CI_97.5"] > truth)).to_numpy())
    return np.mean(covered, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replications", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print("| Design | Parameters | Coverage | Lowest | Highest |\n|---|--:|--:|--:|--:|")
    missed = False
    for design in DESIGNS:
        shares = coverage(design, options.replications, options.seed)
        missed |= not 0.93 <= shares.mean() <= 0.97
        figures = " | ".join(f"{x:.1%}" for x in (shares.mean(), shares.min(), shares.max()))
        print(f"| {design} | {shares.size} | {figures} |", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
