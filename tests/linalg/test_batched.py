import numpy as np
import pytest

from betahat.linalg.batched import solve_stack


def problems(size=5, count=30):
    return np.random.default_rng(size).normal(size=(count, 20, size))


def grams(rows):
    return np.einsum("cni,cnj->ijc", rows, rows)


@pytest.mark.parametrize("size", [2, 5, 12])
def test_each_problem_equals_lstsq(size):
    rows = problems(size)
    stack = solve_stack(grams(rows) * np.tri(size).T[..., None])
    for at, one in enumerate(rows):
        coef, rss, *_ = np.linalg.lstsq(one[:, :-1], one[:, -1])
        assert stack.coefficients()[:, at] == pytest.approx(coef, abs=1e-12)
        assert stack.lengths[-1, at] ** 2 == pytest.approx(rss[0], rel=1e-12)


def test_columns_that_vanish_or_are_not_wanted_are_passed_over():
    rows, wanted = problems(), np.ones((5, 30), bool)
    rows[0, :, 2], rows[1, :, 2], wanted[2, 2] = rows[0, :, 0] / 3 - rows[0, :, 1], 0, False
    stack = solve_stack(grams(rows), wanted)
    assert np.argwhere(~stack.kept[:-1]).tolist() == [[2, 0], [2, 1], [2, 2]]
    assert stack.remainders[:4, 2, 0] == pytest.approx([-1 / 3, 1, 1, 0])
    for at in range(3):
        coef = np.linalg.lstsq(rows[at][:, [0, 1, 3]], rows[at, :, -1])[0]
        assert stack.coefficients()[:, at] == pytest.approx(np.insert(coef, 2, 0))


def test_the_loss_bounds_the_error_and_mixing_wins_it_back():
    rows = problems()
    rows[:, :, 1] = rows[:, :, 0] + rows[:, :, 1] * np.logspace(0, -5, 30)[:, None]
    exact = np.array([np.linalg.qr(one, mode="r") for one in rows])
    exact = (exact * np.sign(np.diagonal(exact, axis1=1, axis2=2))[..., None]).transpose(1, 2, 0)
    stack = solve_stack(grams(rows))
    assert stack.loss[:-1, 0].max() < 100 and stack.loss[1, -1] > 1e9
    assert (np.abs(stack.lengths[1] / exact[1, 1] - 1) < 1e-15 * stack.loss[1]).all()
    mixed = solve_stack(grams(rows @ stack.remainders.transpose(2, 0, 1)))
    assert mixed.loss[:-1].max() < 1.01
    np.testing.assert_allclose(mixed.unmixed(stack.remainders).triangle, exact, atol=1e-9)


def test_answers_that_it_calls_accurate_have_twelve_digits():
    rows = problems()
    rows[:, :, 1] = rows[:, :, 0] + rows[:, :, 1] * np.logspace(0, -5, 30)[:, None]
    stack = solve_stack(grams(rows))
    accurate = stack.accurate(20)
    assert accurate[0] and not accurate[15:].any()
    for at in np.flatnonzero(accurate):
        coef = np.linalg.lstsq(rows[at, :, :-1], rows[at, :, -1])[0]
        assert stack.coefficients()[:, at] == pytest.approx(coef, abs=1e-12)
