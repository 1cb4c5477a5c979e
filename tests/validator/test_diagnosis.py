"""Each kind of difference is named on a port that was made to have it, and on no other."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import pyirt
import validation

from plain_ports import andersen, difficulties, eap, hermite, rank_norms, rasch, two_pl
from support import responses

FORM, SIGN, METRIC = "intercept against difficulty", "flipped sign", "another origin or unit"


def then(port, change):
    return lambda *tables: change(port(*tables))


def given(change, port):
    return lambda data, *items: port(change(data), *items)


def with_items(change):
    return lambda data, items: eap(data, change(items))


def of_pyirt(itemtype, irt_pars=False):
    return lambda data: pyirt.mirt(data, itemtype=itemtype).coef(irt_pars)


def two_factors(data):
    numbers = [str(n + 1) for n in range(data.shape[1])]
    model = f"A = {','.join(numbers[::2])}\nB = {','.join(numbers[1::2])}\nCOV = A*B"
    return pyirt.mirt(data, model).coef()


def with_lognormal_prior(data):
    every = f"1-{data.shape[1]}"
    return pyirt.mirt(data, f"F = {every}\nPRIOR = ({every}, a1, lnorm, 0, 0.3)").coef()


def with_positive_slopes(data):
    every = f"1-{data.shape[1]}"
    return pyirt.mirt(data, f"F = {every}\nLBOUND = ({every}, a1, 0.1)").coef()


def unweighted(data):
    return data.drop(columns="weight", errors="ignore")


def in_irt_form(table):
    return pd.DataFrame({"a": table["a1"], "b": -table["d"] / table["a1"]})


def one_too_high(table):
    steps = table.filter(regex="^d")
    return table.assign(**steps.shift(1, axis="columns").fillna(0))


def as_wrong(data):
    return data.fillna(0)


def unnamed(table):
    return table.reset_index(drop=True)


# A check, the port, its causes, and any kind of data that they need.
PORTS = {
    "b for d": ("2PL", difficulties, [FORM]),
    "d for b": ("2PL", then(two_pl, lambda t: t.set_axis(["a", "b"], axis="columns")), [FORM]),
    "graded b for d": (
        "graded",
        then(of_pyirt("graded", True), lambda t: t.rename(columns=lambda n: n.replace("b", "d"))),
        [FORM],
    ),
    "Rasch b for d": ("Rasch", then(of_pyirt("Rasch"), lambda t: -t[["d"]]), [FORM]),
    "1.7": ("2PL", then(two_pl, lambda t: t / 1.7), ["the 1.7 constant"]),
    "1.702 with b": (
        "2PL",
        then(two_pl, lambda t: in_irt_form(t / 1.702)),
        ["the 1.7 constant"],
    ),
    "mirrored": ("2PL", partial(two_pl, start=-1.0), [SIGN]),
    "aθ − d": ("2PL", then(two_pl, lambda t: t * [1, -1]), [SIGN]),
    "origin": ("2PL", then(two_pl, lambda t: in_irt_form(t) + np.array([0, 0.3])), [METRIC]),
    "unit": ("2PL", then(two_pl, lambda t: in_irt_form(t) * [0.1, 10] + [0, 50]), [METRIC]),
    "reversed rows": ("2PL", then(two_pl, lambda t: unnamed(t[::-1])), ["reordered rows"]),
    "swapped factors": (
        "2 factors",
        then(two_factors, lambda t: t.rename(columns={"a1": "a2", "a2": "a1"})),
        ["reordered factors"],
    ),
    "d0 counted": ("gpcm", then(of_pyirt("gpcm"), one_too_high), ["shifted categories"]),
    "two cycles": ("2PL", partial(two_pl, cycles=2), ["early stopping"]),
    "eight cycles": ("2PL", partial(two_pl, cycles=8), ["early stopping"]),
    "5 Hermite nodes": ("2PL", partial(two_pl, grid=hermite(5)), ["coarse grid"]),
    "a narrow grid": (
        "Rasch",
        lambda data: pyirt.mirt(data, 1, "Rasch", quadpts=21, theta_lim=(-2.5, 2.5)).coef(),
        ["coarse grid"],
    ),
    "positive slopes": ("2PL", with_positive_slopes, ["a bound on the slopes"], "reversed"),
    "a prior on slopes": ("2PL", partial(two_pl, slope_sd=0.5), ["a prior"]),
    "a lognormal prior": ("graded", with_lognormal_prior, ["a prior"]),
    "missing as wrong": ("2PL", given(as_wrong, two_pl), ["missing treated as wrong"], "missing"),
    "unweighted": ("2PL", given(unweighted, two_pl), ["ignored weights"], "weights"),
    "three at once": (
        "2PL",
        then(given(as_wrong, two_pl), lambda t: t * [-1 / 1.7, 1 / 1.7]),
        ["missing treated as wrong", SIGN, "the 1.7 constant"],
        "missing",
    ),
    "b for d on a grid": (
        "2PL",
        then(
            partial(two_pl, grid=hermite(4)), lambda t: in_irt_form(t).set_axis(t.columns, axis=1)
        ),
        [FORM, "coarse grid"],
    ),
    "a biased gradient": ("2PL", partial(two_pl, bias=np.array([0.0, 2.0])), []),
    "noise": ("2PL", then(two_pl, lambda t: t + 0.05 * np.sin(1000 * t)), []),
    "scores from b": ("EAP", with_items(lambda t: t.assign(d=-t["a1"] * t["d"])), [FORM]),
    "scores with D": ("EAP", with_items(lambda t: 1.7 * t), ["the 1.7 constant"]),
    "scores as T": ("EAP", then(eap, lambda t: t * 10 + [50, 0]), [METRIC]),
    "scores mirrored": ("EAP", then(eap, lambda t: t * [-1, 1]), [SIGN]),
    "scores on 7 nodes": ("EAP", partial(eap, grid=hermite(7)), ["coarse grid"]),
    "scores with a wide prior": ("EAP", partial(eap, mean=0.2, sd=1.5), ["a prior"]),
    "variances": ("EAP", then(eap, lambda t: t ** [1, 2]), ["another method"]),
    "wrong errors alone": ("EAP", then(eap, lambda t: t.assign(SE_F1=t["SE_F1"] + 0.1)), []),
    "a fixed u moved": ("3PL", then(of_pyirt("3PL"), lambda t: t.assign(u=0.97)), []),
    "a g in a 2PL": ("2PL", then(two_pl, lambda t: t.assign(g=0.2)), ["another model"]),
    "run away": ("2PL", then(two_pl, lambda t: t.assign(a1=1e200)), []),
    "EAP for MAP": ("MAP", eap, ["another method"]),
    "scores, missing as wrong": (
        "EAP",
        given(as_wrong, eap),
        ["missing treated as wrong"],
        "missing",
    ),
    "easiness": ("raschmodel", then(rasch, np.negative), [SIGN]),
    "first item at 0": ("raschmodel", then(rasch, lambda b: b - b.iloc[0]), [METRIC]),
    "sums of thresholds": (
        "pcmodel",
        lambda data: pyirt.pcmodel(data).threshpar().cumsum(axis="columns"),
        ["shifted categories"],
    ),
    "median goes up": ("andersen", partial(andersen, is_low=np.less), ["another tie rule"]),
    "lowest ranks": ("conventional", partial(rank_norms, ties="min"), ["another tie rule"]),
    "Blom": ("conventional", partial(rank_norms, constant=3 / 8), ["another rank formula"]),
    "IQ": ("conventional", then(rank_norms, lambda t: 1.5 * t + 25), [METRIC]),
    "unweighted ranks": ("conventional", rank_norms, ["ignored weights"], "weights"),
}
QUICK = {"reference": "pyirt", "timeout": None, "shrink": False}


@pytest.mark.parametrize("name", PORTS)
def test_the_cause_is_named(name):
    check, port, causes, *kinds = PORTS[name]
    report = validation.check_port(port, check, kinds=kinds, examples=4, **QUICK)
    named = [row.cause for row in report.rows if row.case.endswith(tuple(kinds) or "")]
    assert named, report
    assert set(named) == {"; ".join(causes)}, report


def test_the_diagnosis_gives_the_likelihoods_and_the_move_in_scores():
    data = responses(items=6)
    fit, short = pyirt.mirt(data), two_pl(data.copy(), cycles=2)
    at_short = pyirt.mirt(
        data, pars=short.rename_axis("item").reset_index().melt("item", var_name="name"), max_iter=0
    )
    moves = (at_short.fscores() - fit.fscores())["F1"].abs()
    diagnosis = validation.compare(fit, short).diagnosis
    assert f"higher for the reference, by {fit.loglik - at_short.loglik:.3g}." in diagnosis
    assert f"move by {moves.mean():.2g} on average, and by up to {moves.max():.2g}." in diagnosis


@pytest.mark.filterwarnings("ignore::pyirt.ConvergenceWarning")
def test_a_reference_that_stopped_early_is_said_to_have_the_lower_likelihood():
    data = responses(items=6)
    report = validation.compare(pyirt.mirt(data, max_iter=1), two_pl(data.copy()))
    assert "higher for the given values" in report.diagnosis


def test_compare_names_the_mix_up_in_a_table_for_any_kind_of_result():
    data = responses(items=6)
    fit, conditional = pyirt.mirt(data), pyirt.raschmodel(data)
    published = pyirt.from_coef(fit.coef(), "2PL")
    assert validation.compare(fit, two_pl(data.copy())).ok
    assert validation.compare(fit.coef(irt_pars=True)[::-1], published).ok
    assert list(validation.compare(published, difficulties(data.copy())).causes) == [FORM]
    assert list(
        validation.compare(fit, pyirt.from_coef(fit.coef(), "2PL", scaling=1.7)).causes
    ) == ["the 1.7 constant"]
    assert list(validation.compare(conditional, -rasch(data.copy())).causes) == [SIGN]
    assert list(validation.compare(fit.fscores(), fit.fscores() * 1.702).causes) == [
        "the 1.7 constant"
    ]


def test_two_fits_that_differ_get_a_diagnosis_too():
    data = responses(600, 8, slope=2.0)
    coarse = pyirt.mirt(data, quadpts=7, theta_lim=(-4, 4))
    assert list(validation.compare(pyirt.mirt(data), coarse).causes) == ["coarse grid"]
