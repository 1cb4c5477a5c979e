"""cNORM's ranks, groups and weights."""

from typing import Any, Unpack

import numpy as np

from pyirt.errors import ModelError
from pyirt.norming.ages import known_ages
from pyirt.norming.conventional import ConventionalNorms, ConventionalOptions, LookUp, specify
from pyirt.norming.ranks import ties_in
from pyirt.norming.sample import NormSample
from pyirt.numerics.arrays import Floats, frozen
from r_bridge.routing import package


def scale_of(sample: NormSample) -> Floats:
    if sample.scale.in_percentiles:
        raise ModelError("cNORM cannot score on the percentile scale. Its tables have percentiles.")
    return np.array(sample.scale[:2])


def get_groups(x: Any, n: int | None = None, equidistant: bool = False) -> Floats:
    """`pyirt.get_groups`, computed by cNORM."""
    groups, rows = known_ages(x, n, equidistant)
    groups[rows] = package("cNORM").call(
        "cnorm_groups", x=groups[rows], n=n, equidistant=equidistant
    )
    return groups


def compute_weights(data: Any, population_margins: Any, standardized: bool = True) -> Floats:
    """`pyirt.compute_weights`, computed by cNORM."""
    from pyirt.norming.raking import margins_of

    margins = {f"v{n}": margin for n, margin in enumerate(margins_of(data, population_margins))}
    return np.ravel(
        package("cNORM").call(
            "cnorm_weights",
            levels={name: margin.level_of + 1 for name, margin in margins.items()},
            shares={name: margin.shares for name, margin in margins.items()},
            standardized=bool(standardized),
        )
    )


def conventional_norms(
    raw: Any, group: Any = None, age: Any = None, **options: Unpack[ConventionalOptions]
) -> ConventionalNorms:
    """`pyirt.conventional_norms`, whose scores are looked up in cNORM's ranks."""
    problem = specify(raw, group, age, **options)
    sample, r_package = problem.sample, package("cNORM")
    ranked = r_package.call(
        "cnorm_ranks",
        raw=sample.raw,
        group=False if sample.group is None else sample.group,
        weights=sample.weights,
        scale=scale_of(sample),
        method=problem.method,
        descend=sample.descend,
    )
    ties = ties_in(sample)
    norms = np.empty(ties.raw.size)
    norms[ties.tie_of] = ranked
    return ConventionalNorms(
        notes=sample.notes,
        backend=r_package,
        sample=sample,
        model=LookUp(sample.scale, sample.sign, problem.brackets, problem.interpolate, ties, norms),
        sample_norms=frozen(ranked),
        problem=problem,
    )
