"""Hypothesis strategies for realistic and awkward studies, which shrink to small, plain ones."""

from collections.abc import Collection
from dataclasses import replace

import pandas as pd
from hypothesis import strategies as st

from pyirt.cml.problem import MODELS
from pyirt.items import ITEM_TYPES
from validation.factor_recipes import KINDS, FactorRecipe
from validation.ports.questions import Case
from validation.ports.run import chosen_kinds, drawn_case, question_of
from validation.recipes import INVARIANCE, ItemRecipe, NormRecipe, RakingRecipe, Random
from validation.studies import (
    MirtStudy,
    MixedStudy,
    NormStudy,
    RakingStudy,
    RaschStudy,
    ScalingStudy,
)
from validation.survey_recipes import FORMULAS, WEIGHTS, CountryRecipe, SchoolRecipe

ITEMTYPES = (*ITEM_TYPES, "mixed")
FACTOR_TYPES = ("2PL", "graded", "Rasch", "gpcm", "3PL", "4PL", "nominal", "mixed")
# Hypothesis mixes in numbers of 100 and more from whatever modules are loaded. Drawing only smaller
# ones keeps a seeded run the same in any process.
_seeds = st.builds(lambda high, low: 100 * high + low, st.integers(0, 99), st.integers(0, 99))
_skews = st.sampled_from([0.0, 0.3, -0.3, 0.6, -0.6])
_weights = st.sampled_from([None, "counts", "survey"])


def item_recipes(
    persons: tuple[int, int] = (200, 800), items: tuple[int, int] = (5, 20)
) -> st.SearchStrategy[ItemRecipe]:
    return st.builds(
        ItemRecipe,
        persons=st.integers(persons[0] // 10, persons[1] // 10).map(lambda tens: 10 * tens),
        items=st.integers(*items),
        slope=st.sampled_from([1.2, 0.8, 1.8, 2.5]),
        slope_spread=st.sampled_from([0.0, 0.25, 0.5]),
        easiness=st.sampled_from([0.0, 1.0, -1.0]),
        skew=_skews,
        reversed_items=st.sampled_from([0, 0, 0, 1]),
        missing=st.sampled_from([None, "random", "booklets", "not reached", "empty"]),
        weights=_weights,
        first_code=st.integers(0, 1),
        seed=_seeds,
    )


def responses(
    persons: tuple[int, int] = (200, 800), items: tuple[int, int] = (5, 20), categories: int = 2
) -> st.SearchStrategy[pd.DataFrame]:
    """Tables of answers, awkward ones among them, in any of the ways of `item_recipes`."""
    recipes = item_recipes(persons, items)
    return recipes.map(lambda recipe: replace(recipe, categories=categories).draw()[0])


def port_cases(
    check: str = "2PL", kinds: str | Collection[str] = (), itemtype: str | None = None
) -> st.SearchStrategy[Case]:
    """The cases of `check_port`, with their `data` and `items`. Their estimates are firm."""
    question = question_of(check, itemtype)
    chosen = chosen_kinds(question, kinds)
    own = st.sets(st.sampled_from(chosen)) if chosen else st.just(set[str]())
    return st.builds(lambda seed, some: drawn_case(question, Random(seed), some), _seeds, own)


def _extras(itemtype: str, fitted: bool) -> list[str]:
    """Those that mirt can run with this type."""
    extras = ["", "", "regression"]
    if not fitted:
        return extras
    if itemtype in ("3PL", "4PL"):
        return [*extras, "lnorm", "expbeta"]
    return extras + ["histogram", "design"] + ["fixed items"] * (itemtype not in ("rsm", "grsm"))


@st.composite
def mirt_studies(
    draw: st.DrawFn,
    fitted: bool = True,
    itemtypes: tuple[str, ...] = ITEMTYPES,
    one_group: bool = False,
    extras: bool = True,
) -> MirtStudy:
    """Models that are only evaluated need no finite optimum, so their data range more widely."""
    itemtype = draw(st.sampled_from(itemtypes))
    # mirt cannot fit a grsm in several groups.
    groups = 1 if one_group or itemtype == "grsm" else draw(st.sampled_from([1, 1, 2, 3]))
    is_binary = itemtype in ("2PL", "3PL", "4PL")
    categories = 2 if is_binary else draw(st.integers(2 if itemtype == "Rasch" else 3, 5))
    extra = draw(st.sampled_from(_extras(itemtype, fitted))) if extras and groups == 1 else ""
    if not fitted:
        recipes = item_recipes(persons=(20, 300), items=(4, 80 if categories == 2 else 20))
    else:
        fewest = 8 if extra == "histogram" else 5  # it needs more patterns than nodes
        recipes = item_recipes(items=(fewest, 20 if categories * groups == 2 else 8))
    recipe = draw(recipes)
    recipe = replace(
        recipe,
        persons=recipe.persons * groups,
        categories=categories,
        groups=groups,
        guessing=0.2 if itemtype in ("3PL", "4PL") else 0.0,
        # These types cannot express an item that runs against the rest.
        reversed_items=0
        if itemtype in ("rsm", "grsm") or extra == "lnorm"
        else recipe.reversed_items,
        weights="survey" if extra == "design" and recipe.weights else recipe.weights,
    )
    invariance = draw(st.sampled_from(list(INVARIANCE))) if groups > 1 else ""
    return recipe.for_mirt(itemtype, fitted, invariance, extra)


@st.composite
def factor_studies(
    draw: st.DrawFn,
    fitted: bool = True,
    itemtypes: tuple[str, ...] = FACTOR_TYPES,
    one_group: bool = False,
) -> MirtStudy:
    """Small ones, since mirt takes seconds for each cycle on three factors."""
    itemtype = draw(st.sampled_from(itemtypes))
    is_rasch = itemtype == "Rasch"  # whose slopes can be neither explored nor tied
    kind = draw(
        st.sampled_from(
            [k for k in KINDS if not (is_rasch and k in ("exploratory", "constrained"))]
        )
    )
    factors = 2 if kind == "two-tier" else draw(st.sampled_from([2, 2, 2, 3]))
    groups = 1 if one_group or kind == "exploratory" else draw(st.sampled_from([1, 1, 2]))
    has_tiers, is_binary = kind in ("bifactor", "two-tier"), itemtype in ("2PL", "3PL", "4PL")
    per_factor = draw(st.integers(4, 5)) + is_binary + has_tiers
    recipe = FactorRecipe(
        persons=groups * 100 * draw(st.integers(8, 15) if fitted else st.integers(1, 4)),
        items=factors * per_factor,
        slope=draw(st.sampled_from([1.2, 1.6])),
        slope_spread=draw(st.sampled_from([0.0, 0.25])),
        easiness=draw(st.sampled_from([0.0, 0.7])),
        reversed_items=draw(st.sampled_from([0, 0, 1])) * (kind != "constrained"),
        missing=draw(st.sampled_from([None, None, "random", "not reached", "empty"])),
        weights=draw(_weights),
        first_code=draw(st.integers(0, 1)),
        categories=2 if is_binary else draw(st.integers(2 if is_rasch else 3, 4)),
        groups=groups,
        guessing=0.2 if itemtype in ("3PL", "4PL") else 0.0,
        seed=draw(_seeds),
        kind=kind,
        factors=factors,
        correlation=draw(st.sampled_from([0.4, 0.15, 0.6, -0.3])),
    )
    invariance = draw(st.sampled_from(["", "metric", "scalar"])) if groups > 1 else ""
    return recipe.study(itemtype, fitted, invariance)


@st.composite
def rasch_studies(draw: st.DrawFn, models: tuple[str, ...] = tuple(MODELS)) -> RaschStudy:
    model = draw(st.sampled_from(models))
    splits: list[str | int] = ["median", "mean", 2, 3, "quantiles"]
    split = draw(st.sampled_from(splits))
    if model == "Rasch":
        fewest = 8 if split == "quantiles" else 5  # or a third of the persons have one score
        recipe = draw(item_recipes(persons=(200, 600), items=(fewest, 12)))
    else:
        recipe = draw(item_recipes(persons=(400, 900), items=(5, 8)))
        recipe = replace(recipe, categories=draw(st.integers(3, 4)))
    return recipe.for_rasch(split, model)


@st.composite
def norm_studies(draw: st.DrawFn, selected: bool = True, method: str = "cnorm") -> NormStudy:
    """If not `selected`, the terms are drawn at random."""
    recipe = draw(
        st.builds(
            NormRecipe,
            groups=st.integers(2, 9),
            per_group=st.integers(8, 40).map(lambda fives: 5 * fives),
            items=st.integers(10, 80),
            youngest=st.sampled_from([2.0, 1.0, 4.0, 6.0, 60.0]),
            growth=st.sampled_from([2.0, 0.5, 4.0]),
            easiness=st.sampled_from([0.0, 1.5, -1.5]),
            skew=_skews,
            exact_ages=st.booleans(),
            weights=_weights,
            descend=st.booleans(),
            scale=st.sampled_from(["T", "IQ", "z"]),
            method=st.sampled_from([4, 1, 2, 3, 5, 6, 7]),
            k=st.sampled_from([5, 4, 3, 2]),
            t=st.sampled_from([3, 2, 1]),
            ranks=st.sampled_from(["groups", "groups", "window", "automatic", "no ages"]),
            seed=_seeds,
        )
    )
    if method == "cv":  # R takes no fewer groups, or higher ages, than it can determine
        return replace(
            recipe, per_group=recipe.per_group + 100, youngest=2.0, t=1, descend=False
        ).study(method)
    if method != "cnorm":
        return recipe.study(method)
    if not selected:
        t = min(recipe.t, recipe.groups - 1)
        return replace(recipe, t=t, fixed_terms=draw(st.integers(2, 12))).study()
    rule = draw(st.sampled_from(["largest", "largest", "r2", "best subsets", "paper"]))
    sizes = [None] if rule in ("r2", "paper") or recipe.ranks == "no ages" else [None, None, 3, 4]
    return replace(recipe, rule=rule, terms=draw(st.sampled_from(sizes))).study()


def raking_studies() -> st.SearchStrategy[RakingStudy]:
    levels = st.lists(st.integers(2, 5), min_size=1, max_size=4).map(tuple)
    recipes = st.builds(RakingRecipe, st.integers(300, 2000), levels, st.floats(0, 0.8), _seeds)
    return recipes.map(RakingRecipe.study)


def mixed_studies(survey: bool) -> st.SearchStrategy[MixedStudy]:
    recipes = st.builds(
        SchoolRecipe,
        schools=st.integers(12, 80),
        size=st.integers(8, 40),
        formula=st.integers(0, len(FORMULAS) - 1),
        intercept_sd=st.sampled_from([0.6, 0.1, 0.0, 3.0]),
        slope_sd=st.sampled_from([0.4, 0.1, 0.0]),
        correlation=st.sampled_from([0.0, 0.5, -0.9]),
        unit=st.sampled_from([1.0, 100.0, 0.01]),
        weights=st.sampled_from(WEIGHTS[2:] if survey else WEIGHTS[:2]),
        reml=st.just(True) if survey else st.booleans(),
        seed=_seeds,
    )
    return recipes.map(SchoolRecipe.study)


def scaling_studies() -> st.SearchStrategy[ScalingStudy]:
    recipes = st.builds(
        CountryRecipe,
        countries=st.sampled_from([2, 3, 4, 1]),
        pupils=st.integers(20, 50).map(lambda tens: 10 * tens),
        items=st.integers(4, 6),
        spread=st.sampled_from([0.2, 0.0]),
        missing=st.sampled_from([0.0, 0.1]),
        weighted=st.booleans(),
        free=st.sampled_from([None, "items", "means", "both moments"]),
        seed=_seeds,
    )
    return recipes.map(CountryRecipe.study)
