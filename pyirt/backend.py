"""The calls that `pyirt` and `r_bridge` share. Each of the two modules is a `Backend`."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, Protocol, Unpack

if TYPE_CHECKING:
    import pandas as pd

    from pyirt.cml.andersen import AndersenTest
    from pyirt.cml.result import RaschFit
    from pyirt.mml.problem import MirtOptions
    from pyirt.mml.result import MirtFit
    from pyirt.norming.result import Norms


class Backend(Protocol):
    def mirt(
        self,
        data: Any,
        model: int | str = 1,
        itemtype: str | Sequence[str] | None = None,
        *,
        se: bool = False,
        survey_weights: Any = None,
        freq_weights: Any = None,
        pars: "pd.DataFrame | None" = None,
        quadpts: int | None = None,
        theta_lim: tuple[float, float] | None = None,
        tol: float | None = None,
        max_iter: int | None = None,
        compat: bool = False,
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

    def anova(self, first: "MirtFit", second: "MirtFit") -> "pd.DataFrame": ...

    def raschmodel(
        self, data: Any, weights: Any = None, *, tol: float | None = None
    ) -> "RaschFit": ...

    def andersen_test(
        self, data: Any, split: Any = "median", weights: Any = None, *, tol: float | None = None
    ) -> "AndersenTest": ...

    def cnorm(
        self,
        raw: Any,
        group: Any = None,
        age: Any = None,
        *,
        weights: Any = None,
        scale: str | tuple[float, float] = "T",
        method: int = 4,
        descend: bool = False,
        k: int | None = None,
        t: int | None = None,
        terms: int | None = None,
        predictors: Sequence[str] | None = None,
        real: Any = (),
        compat: bool = False,
    ) -> "Norms": ...
