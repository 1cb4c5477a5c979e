"""What `specify` adds for several factors."""

from dataclasses import replace
from typing import Any

from pyirt.data.sample import Sample
from pyirt.errors import ModelError, listing
from pyirt.mml.multi import rules
from pyirt.mml.multi.group import Design
from pyirt.mml.multi.identification import weak_spots
from pyirt.mml.multi.nodes import Tiers
from pyirt.mml.multi.orientation import triangular
from pyirt.mml.multi.starts import with_factor_starts
from pyirt.mml.problem import Problem
from pyirt.mml.structure import Structure
from pyirt.mml.table import ParameterTable

MOST_AXES = 30
MOST_PERSONS_BY_PARAMETERS = 200_000_000


def check_options(
    structure: Structure, has_regression: bool, dentype: Any, has_groups: bool, has_anchors: bool
) -> None:
    is_normal = isinstance(dentype, str) and dentype == "Gaussian"
    if has_regression or not is_normal or has_anchors:
        raise ModelError(
            "A latent regression, a histogram and fixed_calib are for models with one factor. Fit "
            "each scale on its own, or use multiple_group or pars."
        )
    if structure.is_exploratory and has_groups:
        raise ModelError(
            "Exploratory factors need not be the same ones in each group. Name their items in "
            "syntax, or fit the groups apart."
        )


def with_structure(table: ParameterTable, structure: Structure, sample: Sample) -> ParameterTable:
    loads = structure.loads[sample.kept_items]
    if empty := [name for name, own in zip(table.factors, loads.T, strict=True) if not own.any()]:
        raise ModelError(f"The factor {listing(empty)} has no item whose answers vary. Drop it.")
    if structure.is_exploratory and not table.free[table.slope_rows].all():
        raise ModelError(
            "Rasch items have fixed slopes, so there is nothing to explore. Use '2PL' or 'gpcm'."
        )
    if structure.is_exploratory and table.n_factors >= len(table.items):
        raise ModelError(
            f"{len(table.items)} items cannot show {table.n_factors} factors. Use fewer."
        )
    table = with_factor_starts(table, sample, loads)
    return replace(triangular(table), is_exploratory=True) if structure.is_exploratory else table


def checked(problem: Problem) -> Problem:
    """Refuse what is too large, and note what is barely identified."""
    table, n_persons = problem.table, problem.sample.persons.size
    for group in range(len(table.groups)):
        design = Design.of(table, group)
        if (n_axes := Tiers.of(design).n_axes) > MOST_AXES:
            raise ModelError(
                f"{n_axes} factors must be integrated together, and the limit is {MOST_AXES}. Only "
                "uncorrelated factors without common items are free of it, as in bfactor."
            )
        if problem.grid:
            rules.require_room(design, problem.grid)
    if (
        problem.se_type not in (None, "observed")
        and n_persons * problem.free.n > MOST_PERSONS_BY_PARAMETERS
    ):
        raise ModelError(
            f"With several factors, these errors are limited to {MOST_PERSONS_BY_PARAMETERS:,} "
            "persons × parameters. Use se=False."
        )
    problem.free.table_at(problem.free.start).checked()  # as ties and bounds have moved the starts
    if not problem.estimates:
        return problem
    return replace(problem, notes=(*problem.notes, *weak_spots(problem)))
