"""How often the tests of invariance reject at the 5% level, by simulation. Prints Markdown.

The exit status is 1 if a rate under the null lies outside 3.5% to 6.5%.
"""

import argparse
import sys

import numpy as np

import pyirt

PERSONS, INTERCEPTS, SHIFT = 1000, np.linspace(-1.2, 1.2, 10), 0.6
GROUP = np.repeat([0, 1], PERSONS)
TESTED, ANCHORS = "Item_6", ["Item_1", "Item_4", "Item_7", "Item_10"]


def p_values(random, shift):
    """Rasch data from groups half a standard deviation apart."""
    moved = INTERCEPTS + shift * (np.arange(10) == 5)
    parts = [
        pyirt.simdata(1.0, d, PERSONS, mu=mu, seed=random)
        for d, mu in ((INTERCEPTS, 0), (moved, 0.5))
    ]
    data, columns = np.vstack(parts), [pyirt.raschmodel(part) for part in parts]
    invariance = [*ANCHORS, "free_means", "free_var"]
    fit = pyirt.multiple_group(data, group=GROUP, invariance=invariance, se=True)
    by_group = pyirt.andersen_test(data, GROUP)
    return {
        "Andersen, by group": by_group.pvalue,
        "Andersen, by median score": pyirt.andersen_test(data).pvalue,
        "Andersen's item-wise Wald": by_group.wald().p[TESTED],
        "anchortest, given anchors": pyirt.anchortest(*columns, ANCHORS).p[TESTED],
        "anchortest, chosen anchor": pyirt.anchortest(*columns).p.fillna(1)[TESTED],
        "dif, likelihood ratio": pyirt.dif(fit, items2test=TESTED).p.item(),
        "dif, Wald": pyirt.dif(fit, items2test=TESTED, wald=True).p.item(),
        "link's item test": pyirt.link(*(pyirt.mirt(part, se=True) for part in parts)).items.p[
            TESTED
        ],
        "check_invariance, any item": pyirt.check_invariance(data, split=GROUP).items.adj_p.min(),
        "Mantel-Haenszel": pyirt.mantel_haenszel(data, GROUP).p[TESTED],
    }


def rates(replications, shift, seed=0):
    found = [p_values(np.random.default_rng([seed, n]), shift) for n in range(replications)]
    return {name: np.mean([p[name] < 0.05 for p in found]) for name in found[0]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replications", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    null = rates(options.replications, 0.0, options.seed)
    power = rates(options.replications // 10, SHIFT, options.seed)
    print("| Test | No DIF | With DIF |\n|---|--:|--:|")
    for name, rate in null.items():
        print(f"| {name} | {rate:.1%} | {power[name]:.0%} |")
    return int(not all(0.035 <= rate <= 0.065 for rate in null.values()))


if __name__ == "__main__":
    sys.exit(main())
