"""The calls that `pyirt` and `r_bridge` share. Each of the two modules is a `Backend`."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, Protocol, Unpack

if TYPE_CHECKING:
    import pandas as pd

    from pyirt.cml.andersen import AndersenTest
    from pyirt.cml.result import RaschFit
    from pyirt.diagnostics.classical import ItemStats
    from pyirt.mml.model import ItemModel
    from pyirt.mml.problem import MirtOptions
    from pyirt.mml.result import MirtFit
    from pyirt.norming.result import Norms


class Backend(Protocol):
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
        mean: float = 0.0,
        variance: float = 1.0,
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
        tol: float | None = None,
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
