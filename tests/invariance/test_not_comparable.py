"""What cannot be compared is refused or named, and never passes as a result."""

import numpy as np
import pandas as pd
import pytest

import pyirt
from pyirt.cli.main import main

GROUP = np.repeat(["a", "b"], 1000)


def binary(seed, items=10, guessing=0.0):
    random = np.random.default_rng(seed)
    logits = 1.3 * random.normal(size=(2000, 1)) + np.linspace(-1.5, 1.5, items)
    chances = guessing + (1 - guessing) / (1 + np.exp(-logits))
    return pd.DataFrame((random.random(chances.shape) < chances) * 1).add_prefix("q")


def ratings():
    random = np.random.default_rng(0)
    latent = random.normal(1.5, 0.8, (2000, 1)) + random.normal(
        np.linspace(-0.5, 0.5, 6), 1, (2000, 6)
    )
    return pd.DataFrame(latent.round().clip(0, 3).astype(int)).add_prefix("q")


def test_an_item_with_guessing_at_its_bound_is_not_tested():
    found = pyirt.check_invariance(binary(0, guessing=0.2), GROUP, "3PL")
    assert found.moved == []
    assert 0 < found.items.p.isna().sum() < 10
    assert "Not tested: " in found.to_text()


def test_items_with_other_codes_are_not_linked():
    first, second = ratings()[:1000], ratings()[1000:]
    fits = (
        pyirt.mirt(first.assign(q2=first.q2.clip(0, 2))),
        pyirt.mirt(second.assign(q2=second.q2.clip(1, 3))),
    )
    with pytest.raises(pyirt.ModelError, match=r"'q2' has the codes \(0, 1, 2\)"):
        pyirt.link(*fits)


def test_an_item_that_lacks_a_category_in_one_group_is_named():
    data = ratings()
    data.loc[1000:, "q2"] = data.q2[1000:].clip(0, 2)
    found = pyirt.check_invariance(data, GROUP)
    assert "Not tested: 'q2'" in found.to_text()
    assert (
        abs(
            found.table["Rasch difficulty shift"]
            - pyirt.check_invariance(data.drop(columns="q2"), GROUP).table["Rasch difficulty shift"]
        )
        < 0.02
    )
    fit = pyirt.multiple_group(data, group=GROUP, invariance=["q0", "free_means", "free_var"])
    halves = pyirt.pcmodel(data[:1000]), pyirt.pcmodel(data[1000:])
    for table in (pyirt.dif(fit), pyirt.empirical_es(fit), pyirt.anchortest(*halves)):
        assert table.attrs["notes"] == ("Not compared, because a group lacks a category: 'q2'.",)


def test_the_likelihood_ratio_stands_where_no_item_can_be_compared():
    data = pd.DataFrame(np.random.default_rng(0).choice(4, (3000, 5), p=[0.85, 0.08, 0.04, 0.03]))
    found = pyirt.check_invariance(data, "sum")
    assert found.table["Andersen's LR"] == pyirt.andersen_test(data).statistic
    assert found.items.p.isna().all()


@pytest.mark.parametrize("invariance", [[], ["q0", "free_means"]])
def test_groups_held_to_one_distribution_are_noted(invariance):
    fit = pyirt.multiple_group(binary(1), group=GROUP, invariance=invariance)
    for table in (pyirt.dif(fit, items2test="q1"), pyirt.empirical_es(fit)):
        assert "counts as DIF" in table.attrs["notes"][0]


def test_a_long_tables_column_is_not_matched_by_row_number():
    wide = binary(2).assign(id=range(2000), cov_sex=GROUP)
    long = wide.melt(["id", "cov_sex"], var_name="item", value_name="resp")
    long = long.sample(frac=1, random_state=1).reset_index(drop=True)
    responses = pyirt.Responses.from_long(long)
    with pytest.raises(pyirt.DataError, match="column of a long table"):
        pyirt.mantel_haenszel(responses, long.cov_sex)
    found = pyirt.mantel_haenszel(responses, long.groupby("id")["cov_sex"].first())
    np.testing.assert_allclose(found.X2.sort_index(), pyirt.mantel_haenszel(binary(2), GROUP).X2)


def test_mantel_haenszel_refuses_persons_that_it_cannot_match():
    data = binary(3, 30)
    assert pyirt.mantel_haenszel(data, GROUP).n.min() > 1990
    holes = data.mask(np.random.default_rng(0).random(data.shape) < 0.05)
    with pytest.raises(pyirt.ModelError, match="have a match"):
        pyirt.mantel_haenszel(holes, GROUP)


def test_covariates_of_wide_data_are_not_items(tmp_path, capsys):
    data = binary(4).assign(cov_sex=GROUP, cov_grade=np.arange(2000) % 4)
    assert len(pyirt.check_invariance(data, "sex").items) == 10
    data.to_csv(path := tmp_path / "wide.csv", index=False)
    command = ["invariance", str(path), "--split", "sex"]
    assert main(command) == 0
    assert "cov_grade" not in capsys.readouterr().out
    assert main([*command, "--plot", str(tmp_path / "absent" / "items.png")]) == 2
