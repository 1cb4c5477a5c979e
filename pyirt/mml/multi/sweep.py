"""The E-step on shared nodes, one patch at a time. Like that of one factor, it calls no `exp`."""

import numpy as np

from pyirt.mml.kernels import fold, tabulate
from pyirt.numerics.arrays import Floats, Ints
from pyirt.numerics.compiled import kernel
from pyirt.numerics.lanes import WIDTH, load, splat, store, total

_NEGLIGIBLE = 1e-13  # share of a posterior
_TINY = 1e-300


@kernel
def sweep(
    tree: tuple[Ints, Ints, Ints, Ints],
    probabilities: Floats,
    prior: Floats,
    weights: Floats,
    functions: Floats,
    owners: Ints,
    table: Floats,
    reached: Floats,
    scratch: Floats,
    ends: Ints,
    parts: Floats,
    masses: Floats,
    counts: Floats,
    totals: Floats,
    means: Floats,
) -> None:
    """Write each person's `masses`, and their `parts` in each patch. Then fill what is not empty.

    `counts` (items, categories, nodes) and `totals` (tiers, nodes) gain the weighted posteriors.
    `means` (persons, functions) gain the posterior means of `functions`, each of its owning tier.
    The tree holds offsets, leaves in the order of their tiers, branches, and each branch's tier.
    """
    offsets, leaves, branches, tier_of = tree
    (n_tiers, n_nodes), width = prior.shape, table.shape[1]
    sums = n_tiers * width  # in `scratch`, after each tier's prior × likelihood
    for is_second in range(1 + (counts.size + means.size > 0)):
        for patch in range(n_nodes // width):
            first = patch * width
            tabulate(branches, probabilities, first, table)
            for at in range(0, reached.size * is_second, WIDTH):
                store(reached, at, splat(0.0))
            for person in range(masses.size):
                if is_second and not parts[patch, person] > _NEGLIGIBLE * masses[person]:
                    continue
                ends[0], joint = offsets[person], splat(1.0)
                for tier in range(n_tiers):
                    start = stop = ends[tier]
                    while stop < offsets[person + 1] and tier_of[leaves[stop]] == tier:
                        stop += 1
                    ends[tier + 1], of_tier = stop, splat(0.0)
                    for lane in range(0, width, WIDTH):
                        density = load(prior, tier * n_nodes + first + lane)
                        for leaf in range(np.uint64(start), np.uint64(stop)):
                            density = density * load(table, leaves[leaf] * width + lane)
                        store(scratch, tier * width + lane, density)
                        of_tier = of_tier + density
                    store(scratch, sums + tier * WIDTH, of_tier)
                    joint = joint * of_tier
                if not is_second:
                    parts[patch, person] = total(joint)
                    masses[person] += parts[patch, person]
                    continue
                joint = joint * splat(1 / masses[person])
                for tier in range(n_tiers):
                    factor = joint / (load(scratch, sums + tier * WIDTH) + splat(_TINY))
                    for function in range(owners[tier], owners[tier + 1]):
                        moment = splat(0.0)
                        for lane in range(0, width, WIDTH):
                            height = load(functions, function * n_nodes + first + lane)
                            moment = moment + load(scratch, tier * width + lane) * factor * height
                        means[person, function] += total(moment)
                    factor = factor * splat(weights[person])
                    start, stop = ends[tier], ends[tier + 1]
                    for lane in range(0, width if counts.size else 0, WIDTH):
                        share = load(scratch, tier * width + lane) * factor
                        for leaf in range(np.uint64(start), np.uint64(stop)):
                            at = leaves[leaf] * width + lane
                            store(reached, at, load(reached, at) + share)
                        if totals.size:
                            at = tier * n_nodes + first + lane
                            store(totals, at, load(totals, at) + share)
            if is_second and counts.size:
                fold(branches, reached, first, counts)
