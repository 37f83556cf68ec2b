import tracemalloc

import numpy as np
import pytest

import betahat as bh


def schools(count, size=20, seed=0):
    random, school = np.random.default_rng(seed), np.repeat(np.arange(count), size)
    y = random.normal(size=count)[school] + random.normal(size=len(school))
    return {"school": school, "y": y, "x": random.normal(size=len(school))}


@pytest.mark.parametrize("formula", ["y ~ school", "y ~ 0 + factor(school)", "I(1e9 + y) ~ I(school > 0)"])
def test_one_cluster_in_each_arm_gives_no_standard_errors(formula, tmp_path):
    fit = bh.lm(formula, schools(2), cluster="school")
    fit.save(tmp_path / "model.json")
    for model in (fit, bh.load(tmp_path / "model.json")):
        assert np.isnan([*model.se.values(), model.f, *model.vcov.ravel()]).all() and "*" not in str(model.se)
        assert np.isnan(model.predict({"school": [1]}, "confidence")["upper"][0])
        assert "No standard error for" in " ".join(model.notes)
        with pytest.raises(bh.BetahatError, match="single row or cluster"):
            bh.test(model, list(model.coef)[1])


def test_only_the_estimates_of_lone_clusters_lose_their_errors():
    data = schools(12)
    data["arm"] = np.array(list("abcccccddddd"))[data["school"]]
    assert np.isnan(bh.lm("y ~ arm", data, cluster="school").se).tolist() == [True, True, False, False]


def test_one_treated_cluster_gets_a_caution():
    def notes(formula):
        return " ".join(bh.lm(formula, schools(40), cluster="school").notes)

    assert "too small" in notes("y ~ x + I(school == 3)") and not notes("y ~ x + I(school < 20)")


def test_few_clusters_get_a_caution():
    assert "only 8 clusters" in bh.lm("y ~ x", schools(8), cluster="school").notes[0]


def test_a_row_alone_at_its_level_has_no_robust_error():
    data = {"y": [3.0, 1, 4, 1, 5, 9], "g": list("abbccc")}
    assert np.isnan(bh.lm("y ~ 0 + g", data, vcov="HC1").se).tolist() == [True, False, False]


@pytest.mark.parametrize("clusters", [40, 30_000])
@pytest.mark.parametrize("text", [False, True])
def test_wide_factors_give_the_textbook_sandwich(clusters, text):
    random, n = np.random.default_rng(1), 70_000
    codes = random.integers(clusters, size=n)
    data = {name: random.uniform(1, 2, n) for name in "yxw"} | {"h": random.integers(30, size=n)}
    fit = bh.lm(
        "y ~ x * factor(h)", data | {"g": codes.astype(str) if text else codes}, weights="w", cluster="g"
    )
    columns = fit.design_matrix().to_numpy()
    sums = np.zeros((clusters, 60))
    np.add.at(sums, codes, columns * (data["w"] * fit.residuals)[:, None])
    half, count = sums @ np.linalg.inv(columns.T * data["w"] @ columns), len(np.unique(codes))
    expected = np.sqrt(np.square(half).sum(axis=0) * count / (count - 1) * (n - 1) / (n - 60))
    np.testing.assert_allclose(fit.se, expected, rtol=1e-8)


def test_memory_does_not_go_with_clusters_times_levels():
    random, n = np.random.default_rng(2), 100_000
    data = {"y": random.normal(size=n), "g": np.arange(n) // 2, "h": random.integers(400, size=n)}
    tracemalloc.start()
    try:
        bh.lm("y ~ factor(h)", data, cluster="g")
        assert tracemalloc.get_traced_memory()[1] < 50_000 * 400 * 8 / 2
    finally:
        tracemalloc.stop()
