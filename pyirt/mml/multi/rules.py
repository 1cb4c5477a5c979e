"""Which integration serves a model: mirt's grid, a lattice, or each person's own points."""

import math

from pyirt.errors import ModelError
from pyirt.mml.grid import Grid
from pyirt.mml.multi.adaptive import OwnPoints
from pyirt.mml.multi.group import Design, GroupModel, Integrator, Patterns
from pyirt.mml.multi.modes import modes
from pyirt.mml.multi.nodes import Lattice, Tiers, product_grid
from pyirt.mml.multi.shared import MOST_CELLS, SharedNodes, cells_per_node

USUAL_LEVEL = 11.0
MOST_NODES = 2_000_000
_USUAL_NODES = 40_000  # at the usual level. With more, a person's own points cost far less.
_LOWEST_LOGLIK = -1000.0  # shared nodes multiply probabilities, and must not underflow
_WIDENING = 0.3  # of own points, over the root of the number of factors
_NEAR_THE_MODE = 0.15  # the last step


def grid_size(design: Design, grid: Grid) -> int:
    return int(grid.n ** Tiers.of(design).n_axes)


def most_nodes(design: Design) -> int:
    return min(MOST_CELLS // cells_per_node(design), MOST_NODES)


def require_room(design: Design, grid: Grid) -> None:
    if grid_size(design, grid) > (most := most_nodes(design)):
        raise ModelError(
            f"A grid of {grid.n} nodes on each of {Tiers.of(design).n_axes} axes is too large: "
            f"these items have room for {most:,} nodes in all. Leave out compat, quadpts and "
            "theta_lim, and the integration adapts to any number of factors."
        )


def on_grid(design: Design, patterns: Patterns, grid: Grid, exact: bool = False) -> SharedNodes:
    require_room(design, grid)
    return SharedNodes(
        patterns, product_grid(Tiers.of(design), grid), design.bank.n_categories, exact
    )


def _lattice(model: GroupModel, patterns: Patterns, level: float) -> Lattice:
    precision = model.sharpest(patterns.longest / patterns.answers.n_items)
    return Lattice(Tiers.of(model.design), precision, model.loadings, level)


def suits_a_lattice(model: GroupModel, patterns: Patterns) -> bool:
    design = model.design
    guessed = -math.log(design.bank.n_categories) * patterns.longest
    size = _lattice(model, patterns, USUAL_LEVEL).size
    # Tiers are cheaper by the node, and mean many factors, which suit own points less.
    most = _USUAL_NODES * (4 if Tiers.of(design).specific.size else 1)
    return bool(guessed > _LOWEST_LOGLIK and size <= min(most, most_nodes(design) / 3))


def on_lattice(model: GroupModel, patterns: Patterns, level: float) -> SharedNodes | None:
    """None if it would be too large."""
    lattice = _lattice(model, patterns, level)
    if lattice.size > most_nodes(model.design):
        return None
    return SharedNodes(patterns, lattice.nodes(), model.design.bank.n_categories)


def on_own_points(
    model: GroupModel,
    patterns: Patterns,
    n_points: int,
    seed: int,
    before: Integrator | None = None,
    widening: float = _WIDENING,
) -> OwnPoints:
    """The search for each person's mode starts where `before` had it."""
    start = before.centres if isinstance(before, OwnPoints) else None
    near = modes(model, patterns.answers, _NEAR_THE_MODE, start)
    return OwnPoints(patterns, model, near, n_points, seed, widening)
