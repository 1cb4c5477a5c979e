"""What `plot` draws of a model."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pyirt.errors import ModelError, check_option
from pyirt.mml.grid import chosen_grid
from pyirt.mml.population import draw_abilities
from pyirt.models.model import ItemModel
from pyirt.models.result import MirtFit
from pyirt.numerics.arrays import Floats
from pyirt.plots.curves import colours, draw_lines, finish, panels
from pyirt.plots.wright import wright_map

_OF_THE_TEST = {"score": "Expected sum score", "info": "Information", "SE": "Standard error"}
_OF_ITEMS = {
    "trace": "Probability",
    "itemscore": "Expected score",
    "infotrace": "Information",
    "empirical": "Mean score",
}
TYPES = (*_OF_THE_TEST, *_OF_ITEMS, "wright")
_POINTS, _REACH = 121, 4.0  # SDs
_DRAWN, _BINS, _FEWEST_IN_BIN = 20_000, 10, 20


def _plausible_values(fit: MirtFit) -> Floats:
    """A few for each person in the sample."""
    persons = fit.problem.sample.persons
    return fit.fscores(plausible_draws=-(-_DRAWN // persons.size), seed=0).to_numpy()[persons]


class _Plot:
    def __init__(self, model: ItemModel, which_items: Any, group: Hashable, theta_lim: Any) -> None:
        table, self._model = model.table, model
        if group is not None:
            check_option("group", group, table.groups)
        self._groups = table.groups if group is None else (group,)
        means, variances = table.value[table.latent_rows].T
        usual = (means - _REACH * variances**0.5).min(), (means + _REACH * variances**0.5).max()
        grid = chosen_grid(None, usual if theta_lim is None else theta_lim, False, _POINTS)
        assert grid
        self._theta, self._which = grid.points[: grid.n], which_items
        named = model.expected_item(0.0, which_items).columns
        self.items = [item for item in named if item in table.items]
        if not self.items:
            raise ModelError("Those items were left out of the model, so they have no curves.")

    def _by_group(self, curve: Any) -> dict[str, tuple[Floats, Any]]:
        pairs = zip(self._groups, colours(len(self._groups)), strict=True)
        return {str(group): (np.asarray(curve(group)), colour) for group, colour in pairs}

    def of_the_test(self, kind: str, ax: Axes) -> str:
        method = self._model.expected_test if kind == "score" else self._model.testinfo
        power = -0.5 if kind == "SE" else 1
        lines = self._by_group(lambda g: method(self._theta, self._which, group=g) ** power)
        draw_lines(ax, self._theta, lines, _OF_THE_TEST[kind])
        return "Group"

    def _traces(self, axes: list[Axes]) -> str:
        """A binary item shows only its upper category."""
        codes = dict(zip(self._model.codebook.items, self._model.codebook.categories, strict=True))
        every = sorted({code for item in self.items for code in codes[item]})
        palette = dict(zip(every, colours(len(every)), strict=True))
        tables = {g: self._model.probtrace(self._theta, self.items, group=g) for g in self._groups}
        start = 0
        for item, ax in zip(self.items, axes, strict=True):
            columns, start = slice(start, start + len(codes[item])), start + len(codes[item])
            curves = {group: table.iloc[:, columns].to_numpy() for group, table in tables.items()}
            if len(tables) > 1:
                shown = slice(int(len(codes[item]) == 2), None)
                lines = self._by_group(lambda g, own=curves, shown=shown: own[g][:, shown])
            else:
                pairs = list(zip(codes[item], curves[self._groups[0]].T, strict=True))
                lines = {str(c): (h, palette[c]) for c, h in pairs[len(pairs) == 2 :]}
            draw_lines(ax, self._theta, lines, _OF_ITEMS["trace"])
            ax.set_ylim(0, 1.04)
        return "Group" if len(tables) > 1 else "Code"

    def of_items(self, kind: str, axes: list[Axes]) -> str:
        if kind == "trace":
            return self._traces(axes)
        method = self._model.iteminfo if kind == "infotrace" else self._model.expected_item
        tables = {group: method(self._theta, self.items, group=group) for group in self._groups}
        for place, ax in enumerate(axes):
            lines = self._by_group(lambda group, place=place: tables[group].iloc[:, place])
            draw_lines(ax, self._theta, lines, _OF_ITEMS[kind])
        if kind == "empirical":
            self._add_observed(axes)
        return "Group"

    def _add_observed(self, axes: list[Axes]) -> None:
        """Among equal plausible values, unlike equal scores, answers follow the true curve."""
        if not isinstance(fit := self._model, MirtFit):
            raise ModelError("An empirical plot needs responses, and this model holds none.")
        everyones = _plausible_values(fit)
        for group, colour in zip(self._groups, colours(len(self._groups)), strict=True):
            places, answers = fit.problem.groups[fit.table.groups.index(group)]
            draws = everyones[places]
            bins = np.searchsorted(np.quantile(draws, np.arange(1, _BINS) / _BINS), draws)
            person_of = np.arange(answers.n_persons).repeat(answers.counts)
            for item, ax in zip(self.items, axes, strict=True):
                own = answers.items == fit.table.items.index(item)
                persons, codes = person_of[own], answers.codes[own, None]
                weights = fit.problem.sample.weights[places][persons, None] + 0 * draws[persons]
                sizes, total, theta, score = (
                    np.bincount(bins[persons].ravel(), amounts.ravel(), _BINS)
                    for amounts in (weights**0, weights, weights * draws[persons], weights * codes)
                )
                enough = sizes >= min(_FEWEST_IN_BIN * draws.shape[1], max(sizes.max() / 2, 1))
                ax.plot(
                    theta[enough] / total[enough],
                    score[enough] / total[enough],
                    "o",
                    color=colour,
                    ms=3,
                )

    def wright(self, ax: Axes | None, is_shown: bool) -> Axes:
        model, table = self._model, self._model.table
        if len(self._groups) > 1:
            raise ModelError("A Wright map is of one group. Name it as group=.")
        number = table.groups.index(self._groups[0])
        if isinstance(model, MirtFit):
            places = model.problem.groups[number][0]
            abilities = _plausible_values(model)[places]
            weights = model.problem.sample.weights[places, None] + 0 * abilities
        else:
            abilities = draw_abilities(table, np.full(_DRAWN, number), np.random.default_rng(0))
            weights = np.ones(abilities.shape)
        rows = []
        for place in map(table.items.index, self.items):
            family = table.families[place]
            own = table.item_rows[table.slots_of(number)][place, : len(family.names)]
            with np.errstate(all="ignore"):
                rows.append(family.difficulties(table.known_values[own][None])[0])
        thresholds = pd.DataFrame(rows).to_numpy(float)
        return wright_map(abilities.ravel(), weights.ravel(), thresholds, self.items, ax, is_shown)


def plot(
    model: ItemModel,
    kind: str,
    which_items: Any = None,
    group: Hashable = None,
    theta_lim: Any = None,
    ax: Any = None,
    is_shown: bool = True,
) -> list[Axes]:
    check_option("type", kind, TYPES)
    model.table.require_one_factor("plot", "Take curves along a line from probtrace.")
    drawing = _Plot(model, which_items, group, theta_lim)
    if kind == "wright":
        return [drawing.wright(ax, is_shown)]
    titles: list[Any] = drawing.items if kind in _OF_ITEMS else [""]
    has_legend = len(model.table.groups) > 1 or (
        kind == "trace" and model.table.bank.n_categories > 2
    )
    axes = panels(len(titles), has_legend, is_shown) if ax is None else list(np.ravel(ax))
    if len(axes) < len(titles):
        raise ModelError(
            f"ax needs an Axes for each of {len(titles)} items. Or choose which_items=."
        )
    axes = axes[: len(titles)]
    legend = (
        drawing.of_items(kind, axes) if kind in _OF_ITEMS else drawing.of_the_test(kind, axes[0])
    )
    finish(axes, titles, legend, ax is None)
    return axes
