"""The calls that `pyirt` and `r_bridge` share. Each of the two modules is a `Backend`."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, Protocol, Unpack

from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from concurrent.futures import Executor

    import pandas as pd

    from pyirt.cml.andersen import AndersenTest
    from pyirt.cml.result import RaschFit
    from pyirt.diagnostics.classical import ItemStats
    from pyirt.mml.problem import MirtOptions
    from pyirt.models.model import ItemModel
    from pyirt.models.result import MirtFit
    from pyirt.norming.conventional import ConventionalNorms, ConventionalOptions
    from pyirt.norming.parametric.problem import BetaBinomialOptions, ShashOptions
    from pyirt.norming.parametric.result import ParametricNorms
    from pyirt.norming.taylor.crossvalidation import CrossValidationOptions
    from pyirt.norming.taylor.problem import TaylorOptions
    from pyirt.norming.taylor.result import TaylorNorms
    from pyirt.numerics.arrays import Floats
    from pyirt.survey.mixed.problem import MixedOptions
    from pyirt.survey.mixed.result import MixedFit
    from pyirt.survey.scalings import ScalingOptions, Scalings


class Backend(Protocol):
    """The calls that `pyirt` and `r_bridge` share. Either module is one."""

    def mirt(
        self,
        data: Any,
        model: int | str = 1,
        itemtype: str | Sequence[str] | None = None,
        **options: "Unpack[MirtOptions]",
    ) -> "MirtFit": ...

    def multiple_group(
        self,
        data: Any,
        model: int | str = 1,
        group: Any = None,
        itemtype: str | Sequence[str] | None = None,
        *,
        invariance: Sequence[Hashable] = (),
        **options: "Unpack[MirtOptions]",
    ) -> "MirtFit": ...

    def bfactor(
        self,
        data: Any,
        specific: Any,
        model2: str | None = None,
        itemtype: str | Sequence[str] | None = None,
        *,
        group: Any = None,
        invariance: Sequence[Hashable] = (),
        **options: "Unpack[MirtOptions]",
    ) -> "MirtFit": ...

    def fixed_calib(
        self,
        data: Any,
        old: "ItemModel",
        model: int | str = 1,
        itemtype: str | Sequence[str] | None = None,
        *,
        group: Any = None,
        **options: "Unpack[MirtOptions]",
    ) -> "MirtFit": ...

    def from_coef(
        self,
        table: Any,
        itemtype: str | Sequence[str],
        *,
        mean: ArrayLike = 0.0,
        variance: ArrayLike = 1.0,
        scaling: float = 1.0,
        first_code: int = 0,
        compat: bool = False,
    ) -> "ItemModel": ...

    def anova(self, first: "MirtFit", second: "MirtFit") -> "pd.DataFrame": ...

    def itemstats(
        self, data: Any, group: Any = None, *, freq_weights: Any = None
    ) -> "ItemStats": ...

    def key2binary(
        self, data: Any, key: Any, score_missing: bool = False, *, missing: Any = ()
    ) -> "pd.DataFrame": ...

    def raschmodel(
        self, data: Any, weights: Any = None, *, tol: float | None = None
    ) -> "RaschFit": ...

    def pcmodel(
        self, data: Any, weights: Any = None, nullcats: str = "keep", *, tol: float | None = None
    ) -> "RaschFit": ...

    def rsmodel(
        self, data: Any, weights: Any = None, *, tol: float | None = None
    ) -> "RaschFit": ...

    def anchor(self, first: "RaschFit", second: "RaschFit") -> Hashable: ...

    def andersen_test(
        self,
        data: Any,
        split: Any = "median",
        weights: Any = None,
        *,
        model: str | None = None,
        n_groups: int = 4,
        bootstrap: int = 0,
        seed: Any = None,
        executor: "Executor | None" = None,
        tol: float | None = None,
    ) -> "AndersenTest": ...

    def cnorm(
        self, raw: Any, group: Any = None, age: Any = None, **options: "Unpack[TaylorOptions]"
    ) -> "TaylorNorms": ...

    def cnorm_cv(
        self,
        raw: Any,
        group: Any = None,
        age: Any = None,
        **options: "Unpack[CrossValidationOptions]",
    ) -> "pd.DataFrame": ...

    def cnorm_betabinomial(
        self, score: Any, *, age: Any = None, **options: "Unpack[BetaBinomialOptions]"
    ) -> "ParametricNorms": ...

    def cnorm_shash(
        self, score: Any, *, age: Any = None, **options: "Unpack[ShashOptions]"
    ) -> "ParametricNorms": ...

    def conventional_norms(
        self, raw: Any, group: Any = None, age: Any = None, **options: "Unpack[ConventionalOptions]"
    ) -> "ConventionalNorms": ...

    def get_groups(self, x: Any, n: int | None = None, equidistant: bool = False) -> "Floats": ...

    def compute_weights(
        self, data: Any, population_margins: Any, standardized: bool = True
    ) -> "Floats": ...

    def mixed_model(
        self, formula: str, data: Any, **options: "Unpack[MixedOptions]"
    ) -> "MixedFit": ...

    def compare_scalings(
        self,
        data: Any,
        group: Any = None,
        survey_weights: Any = None,
        **options: "Unpack[ScalingOptions]",
    ) -> "Scalings": ...
