import numpy as np
import pandas as pd
import pytest
from scipy import optimize
from scipy.special import log_expit

import pyirt
from pyirt.cli.main import main
from validation.published import invariance

import plain

RANDOM = np.random.default_rng(0)
SEX = pd.Series(RANDOM.choice(["f", "m"], 3000))
THETA = RANDOM.normal(0.4 * (SEX == "m"))
LOGITS = (
    1.2 * THETA[:, None]
    + np.linspace(-1.5, 1.5, 12)
    + 0.9 * np.outer(SEX == "m", np.arange(12) == 4)
)
DATA = pd.DataFrame((RANDOM.logistic(size=LOGITS.shape) < LOGITS) * 1).add_prefix("q")
LONG = (
    DATA.assign(cov_sex=SEX)
    .rename_axis("id")
    .reset_index()
    .melt(["id", "cov_sex"], var_name="item", value_name="resp")
)


def test_the_lessons_printed_figures(lesson):
    table = invariance.study(lesson)
    slopes = table.loc[
        ["median slope high", "median slope low"], ["true ability", "sum score (invalid)"]
    ]
    assert slopes.round(2).T.to_numpy().tolist() == [[0.65, 0.56], [0.38, 0.32]]
    assert round(table.loc["mean item correlation", "random"], 3) == 0.149
    assert table.loc["mean item correlation high"][1:3].round(3).tolist() == [0.052, 0.019]
    assert round(table.loc["Andersen's LR"].max(), 4) == 196.2971


def test_wide_and_long_data_name_the_item_that_moved():
    found = pyirt.check_invariance(DATA, SEX)
    assert found.moved == ["q4"]
    for data, split in (
        (LONG.sample(frac=1, random_state=0), "sex"),
        (DATA.assign(sex=SEX), "sex"),
    ):
        other = pyirt.check_invariance(data, split)
        pd.testing.assert_frame_equal(
            other.items.loc[DATA.columns], found.items, atol=1e-4, check_names=False
        )


@pytest.mark.parametrize("split", ["random", "other", THETA], ids=["random", "other", "number"])
def test_splits_that_are_blind_to_dif_find_none(split):
    found = pyirt.check_invariance(DATA.drop(columns="q4"), split, seed=0)
    assert not found.moved
    assert len(found.items) == (5 if isinstance(split, str) and split == "other" else 11)


def test_a_sum_split_is_conditional_unless_asked_and_then_labelled():
    assert isinstance(pyirt.check_invariance(DATA, "sum").comparison, pyirt.AndersenTest)
    with pytest.raises(pyirt.ModelError, match="only Rasch models"):
        pyirt.check_invariance(DATA, "sum", "2PL")


def test_the_marginal_sum_split_is_labelled(lesson):
    assert repr(pyirt.check_invariance(lesson.iloc[:, :20], "sum", marginal=True)).startswith(
        "INVALID"
    )


def test_persons_without_the_variable_are_counted_out():
    found = pyirt.check_invariance(DATA, SEX.mask(SEX.index < 100))
    assert found.table[["n f", "n m"]].sum() == 2900
    assert "100 persons lack" in found.notes[-1]


@pytest.mark.parametrize(
    ("data", "split", "message"),
    [
        (DATA, "median", "nor a column"),
        (DATA, list("abc") * 1000, "have two values"),
        (LONG.assign(cov_wave=np.arange(len(LONG)) // 3000 % 2), "wave", "varies within person 0"),
    ],
    ids=["name", "levels", "varies"],
)
def test_a_useless_split_is_refused(data, split, message):
    with pytest.raises(pyirt.PyirtError, match=message):
        pyirt.check_invariance(data, split)


def test_the_commands(tmp_path, capsys):
    LONG.to_csv(path := tmp_path / "long.csv", index=False)
    assert (
        main(["invariance", str(path), "--split", "cov_sex", "--plot", str(tmp_path / "x.png")])
        == 0
    )
    assert "Moved beyond estimation error: 'q4'" in capsys.readouterr().out
    assert (tmp_path / "x.png").read_bytes().startswith(b"\x89PNG")
    assert main(["invariance", str(path), "--split", "age"]) == 2
    assert main(["study", "invariance"]) == 0
    assert "Andersen's LR" in capsys.readouterr().out


def test_curves_from_known_abilities_are_logistic_regressions():
    theta = 50 + 10 * THETA
    with pytest.warns(pyirt.DataWarning, match="do not overlap: 'step'"):
        found = pyirt.item_curves(DATA.assign(step=theta > 50), theta)
    assert found.loc["step"].isna().all()

    def loglik(x):
        return log_expit((2 * DATA.q0 - 1) * (x[0] * theta / 100 + x[1])).sum()

    best = optimize.minimize(lambda x: -loglik(x), [10, -5]).x
    errors = np.sqrt(np.diag(np.linalg.inv(-plain.hessian(loglik, best))))
    np.testing.assert_allclose(found.loc["q0"] * [100, 1, 100, 1], [*best, *errors], rtol=1e-3)


@pytest.mark.parametrize("seed", [-1, "a"])
def test_a_bad_seed_is_named(seed):
    with pytest.raises(pyirt.ModelError, match="seed="):
        pyirt.check_invariance(DATA, seed=seed)
