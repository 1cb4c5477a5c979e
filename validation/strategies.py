"""Hypothesis strategies for realistic and awkward studies, which shrink to small, plain ones."""

from dataclasses import replace

from hypothesis import strategies as st

from validation.recipes import ItemRecipe, NormRecipe
from validation.studies import MirtStudy, NormStudy, RaschStudy

_seeds = st.integers(0, 2**32 - 1)
_skews = st.sampled_from([0.0, 0.3, -0.3, 0.6, -0.6])
_weights = st.sampled_from([None, "counts", "survey"])


def item_recipes(
    persons: tuple[int, int] = (200, 800), items: tuple[int, int] = (5, 20)
) -> st.SearchStrategy[ItemRecipe]:
    return st.builds(
        ItemRecipe,
        persons=st.integers(*persons),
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


def mirt_studies(fitted: bool = True) -> st.SearchStrategy[MirtStudy]:
    """Models that are only evaluated need no finite optimum, so their data range more widely."""
    recipes = item_recipes() if fitted else item_recipes(persons=(20, 300), items=(4, 80))
    itemtypes = st.sampled_from(["2PL", "Rasch"])
    return st.builds(ItemRecipe.for_mirt, recipes, itemtypes, st.just(fitted))


def rasch_studies() -> st.SearchStrategy[RaschStudy]:
    recipes = item_recipes(persons=(200, 600), items=(5, 12))
    return st.builds(ItemRecipe.for_rasch, recipes, st.sampled_from(["median", "mean", 2, 3]))


@st.composite
def norm_studies(draw: st.DrawFn, selected: bool = True) -> NormStudy:
    """If not `selected`, the terms are drawn at random."""
    recipe = draw(
        st.builds(
            NormRecipe,
            groups=st.integers(2, 9),
            per_group=st.integers(40, 200),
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
            seed=_seeds,
        )
    )
    if not selected:
        t = min(recipe.t, recipe.groups - 1)
        return replace(recipe, t=t, fixed_terms=draw(st.integers(2, 12))).study()
    return replace(recipe, terms=draw(st.sampled_from([None, None, None, 3, 4]))).study()
