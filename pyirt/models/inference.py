"""Intervals and Wald tests from the covariance of the estimates."""

from collections.abc import Iterator

import numpy as np

from pyirt.errors import ModelError
from pyirt.mml.free import FreeParameters
from pyirt.mml.table import Label
from pyirt.models.protocol import Intervals
from pyirt.models.result import Calibration
from pyirt.numerics.arrays import COMPLEX_STEP, Floats


def _of_items(fit: Calibration, irt_pars: bool) -> Iterator[tuple[int, Label, float, float]]:
    """The slot, label, estimate and variance of each column of `coef`, by the delta method."""
    table, free = fit.table, FreeParameters(fit.table)
    covariance = np.pad(fit.required_covariance(), (0, 1))  # place -1 has no variance
    for family, slots in table.bank.batches.items():
        width = len(family.names)
        values, places = (
            table.known_values[table.item_rows[slots, :width]],
            free.item_places[slots, :width],
        )
        own = covariance[places[:, :, None], places[:, None]]
        is_unknown = np.isnan(np.diagonal(own, axis1=1, axis2=2))
        with np.errstate(divide="ignore", invalid="ignore"):
            estimates = family.columns(values, irt_pars)
            stepped = [
                family.columns(values + step, irt_pars)
                for step in np.eye(width) * COMPLEX_STEP * 1j
            ]
        for name, column in estimates.items():
            slopes = np.column_stack([each[name].imag for each in stepped]) / COMPLEX_STEP
            variances = np.einsum("jp,jpq,jq->j", slopes, np.nan_to_num(own), slopes)
            variances[(is_unknown & (slopes != 0)).any(axis=1)] = np.nan
            for n in np.flatnonzero(((slopes != 0) & (places >= 0)).any(axis=1)):
                group, item = divmod(int(slots[n]), len(table.items))
                label = table.groups[group], table.items[item], name
                yield slots[n], label, column[n], variances[n]


def _quantile(fit: Calibration, share: float) -> float:
    from scipy.special import ndtri, stdtrit

    return float(stdtrit(fit.design_df, share) if fit.design_df else ndtri(share))


def intervals(fit: Calibration, irt_pars: bool, level: float) -> Intervals:
    from scipy.special import expit, logit

    table, free, variances = (
        fit.table,
        FreeParameters(fit.table),
        np.diagonal(fit.required_covariance()),
    )
    found = [entry[1:] for entry in sorted(_of_items(fit, irt_pars), key=lambda entry: entry[0])]
    for row in [*table.latent_rows.ravel(), *table.beta_rows]:
        if table.free[row]:
            found.append((table.labels[row], table.value[row], variances[free.place_of_row[row]]))
    labels = [label for label, _, _ in found]
    estimates, errors = np.array([entry[1:] for entry in found]).reshape(-1, 2).T ** [[1], [0.5]]
    errors[np.isnan(estimates)] = np.nan
    margins = _quantile(fit, (1 + level) / 2) * errors[:, None] * np.array([-1, 1])
    limits = estimates[:, None] + margins
    shares = np.array([name in ("g", "u") for _, _, name in labels], bool) & np.isfinite(errors)
    shares &= not (irt_pars and fit.compat)  # mirt's are symmetric then
    p = estimates[shares, None]
    limits[shares] = expit(logit(p) + margins[shares] / (p * (1 - p)))
    return Intervals(labels, np.column_stack([estimates, errors, limits]))


def wald_test(fit: Calibration, weights: Floats, values: Floats) -> tuple[float, float]:
    """Under clusters or strata, p is from the adjusted F test (Korn & Graubard, 1990)."""
    from scipy.special import chdtrc, fdtrc

    used, df, design_df = np.flatnonzero(weights.any(axis=0)), len(weights), fit.design_df
    if design_df and df > design_df:
        raise ModelError(
            f"The design has {design_df:.0f} degrees of freedom, too few for "
            f"{df} hypotheses. Test fewer at once."
        )
    weights, covariance = weights[:, used], fit.required_covariance()[np.ix_(used, used)]
    gaps = weights @ fit.table.value[FreeParameters(fit.table).rows[used]] - values
    statistic = float(gaps @ np.linalg.solve(weights @ covariance @ weights.T, gaps))
    if not design_df:
        return statistic, float(chdtrc(df, statistic))
    left = design_df - df + 1
    return statistic, float(fdtrc(df, left, statistic * left / (df * design_df)))
