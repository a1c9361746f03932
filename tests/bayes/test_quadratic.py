"""``Theory`` for activations with a quadratic part."""

import pickle

import numpy as np
import pytest
from scipy import special

import featlearn as fl
from featlearn.bayes import Theory, dense, exponential, power_law, sparse

STEEP = Theory("relu", power_law(20, 1), d=40, noise_variance=0.01)
EQUAL = Theory("relu", power_law(75, 0), d=150, noise_variance=0.1)
SQUARE = fl.activation("hermite", degree=2)

# Barbier, Camilli, Nguyen, Pastore and Skerk's HMC for EQUAL: n/d², the errors from the teacher and from a
# random start (continuous_W/relu/v_ones/stats.csv in github.com/Minh-Toan/extensive-width-NN).
HMC = {1: (0.04115, 0.04119), 3: (0.02251, 0.02292), 4: (0.01819, 0.01992), 5: (0.01328, 0.01826)}
HMC |= {6: (0.01055, 0.01727), 8: (0.00741, 0.01546)}


@pytest.mark.parametrize("alpha", [1, 3, 5, 6, 8])
def test_the_highest_root_matches_published_chains_that_start_on_the_teacher(alpha):
    """Not at n/d² = 4, where such chains are still drifting: see the chapter "ReLU teachers"."""
    assert EQUAL.solutions(alpha * 150**2)[-1].error == pytest.approx(HMC[alpha][0], rel=0.05)


@pytest.mark.parametrize("alpha", [1, 3, 4, 5])
def test_the_root_without_overlaps_matches_published_chains_that_start_at_random(alpha):
    lowest = EQUAL.solutions(alpha * 150**2)[0]
    assert lowest.effective_width == 0 and lowest.unlearned_error == pytest.approx(lowest.error)
    assert lowest.error == pytest.approx(HMC[alpha][1], rel=0.05)


@pytest.mark.parametrize("odd", [lambda x: np.tanh(2 * x), lambda x: np.sin(x) + 0.25 * np.sin(8 * x)])
@pytest.mark.parametrize("beta", [0, 0.7])
def test_a_vanishing_quadratic_part_gives_the_odd_theory(odd, beta):
    """Two solvers that share only the kernel agree to the four digits that this one claims."""
    without, with_it = (
        Theory(f, power_law(8, beta), 30, 0.01) for f in (odd, lambda x: odd(x) + 1e-5 * x * x)
    )
    n = np.geomspace(300, 30_000, 12)
    for field in ("error", "overlaps", "effective_width", "potential", "unlearned_error"):
        expected = getattr(without.solve(n), field)
        np.testing.assert_allclose(getattr(with_it.solve(n), field), expected, rtol=1e-4, atol=1e-9)
    np.testing.assert_allclose(with_it.onsets(), without.onsets(), rtol=1e-4)


@pytest.mark.parametrize("name", ["relu", "gelu", "silu", "softplus", "elu"])
def test_a_few_features_in_many_dimensions_do_not_interact(name):
    """Each is then the one-feature problem, whose kernel has the quadratic part in it."""
    theory = Theory(name, [1, 0.8], d=10**6, noise_variance=0.01)
    best = theory.solve(10**5 * theory.channel.threshold)
    snr = best.samples / theory.d * theory.readout**2 / (0.01 + best.error)
    np.testing.assert_allclose(best.overlaps, theory.channel.overlap(snr), rtol=1e-3)
    assert best.error == pytest.approx(theory.readout**2 @ theory.channel.error(snr), rel=1e-3)


@pytest.mark.parametrize(
    "theory", [STEEP, EQUAL, Theory("gelu", dense(10) * (-1) ** np.arange(10), 10, 0.01)]
)
def test_the_potential_grows_by_the_information_in_one_more_label(theory):
    """dF/da = −ln(Δ + ε) only if every inner equation is a stationary condition of the one potential."""
    n = theory.d**2 * np.array([[0.1], [0.7], [2.0], [9.0]]) * [1 - 1e-5, 1, 1 + 1e-5]
    found = theory.solve(n)
    slope = (found.potential[:, 2] - found.potential[:, 0]) / (n[:, 2] - n[:, 0]) * theory.d
    np.testing.assert_allclose(slope, -np.log(theory.noise_variance + found.error[:, 1]), atol=1e-4)


def test_the_search_finds_the_best_head_and_the_best_root():
    potential, several = STEEP._curve._potential, 0
    for n in np.r_[np.geomspace(100, 9000, 8), np.linspace(9900, 10_300, 5)]:
        roots, best = STEEP.solutions(n), STEEP.solve(n)
        several += len(roots) > 1
        assert best.potential == max(root.potential for root in roots)
        y = np.log(n / 40 * STEEP.readout[0] ** 2 / (0.01 + best.error))
        every = [potential.state(y, head) for head in range(21)]
        assert best.effective_width == min(every, key=lambda state: state.loss).head
    assert several


def test_onsets_and_samples_for_invert_solve():
    theory = Theory("gelu", [0.3, 0, -1, 0.6, 0.3], d=20, noise_variance=0.01)
    onsets = theory.onsets()
    assert onsets[2] < onsets[3] < onsets[0] == onsets[4] < onsets[1] == np.inf
    for i in (0, 2, 3):
        before, after = theory.solve(onsets[i] * np.array([1 - 1e-6, 1])).overlaps[:, i]
        assert before == 0 < after
    assert theory.samples_for(effective_width=2) == onsets[3]
    n = theory.samples_for(error=1e-3)
    assert theory.solve(n).error <= 1e-3 < theory.solve(n * (1 - 1e-6)).error
    assert theory.samples_for(error=1) == 0


def test_the_error_ends_as_the_count_of_parameters():
    """There are kd, less the k²/2 rotations if nothing but the matrix is seen."""
    for activation, parameters in (
        ("relu", 800),
        (lambda x: x > 0.5, 1600),
        (SQUARE, 600),
    ):  # a step counts twice
        errors = Theory(activation, power_law(20, 0), 40, 0.01).solve([1e14, 1e300]).error
        np.testing.assert_allclose(errors, 0.01 * parameters / np.array([1e14, 1e300]), rtol=1e-4)
        assert Theory(activation, power_law(20, 0), 40, 0).samples_for(error=0) == pytest.approx(
            parameters, rel=1e-4
        )


def test_a_purely_quadratic_teacher_is_fitted_with_no_overlap():
    theory = Theory(SQUARE, exponential(8, 5), 40, 0.01)
    found = theory.solve([0, 1e3, 1e9, 1e300])
    assert found.error[0] == pytest.approx(1) and (np.diff(found.error) < 0).all()
    assert not found.overlaps.any() and np.isinf(theory.onsets()).all()
    with pytest.raises(ValueError, match="within 1e20"):
        Theory(SQUARE, [1, 1e-30], 40, 0.01)


def test_units_order_an_overall_sign_and_earlier_questions_change_nothing():
    expected, order = STEEP.solve(3000), np.random.default_rng(0).permutation(20)
    theory = Theory(fl.activation("relu", gain=1e-8), -1e30 * STEEP.readout[order], 40, 0.01 * 1e44)
    assert theory.solve(3000).error == pytest.approx(1e44 * expected.error, rel=1e-7)
    np.testing.assert_allclose(theory.solve(3000).overlaps, expected.overlaps[order], rtol=1e-6)
    assert pickle.loads(pickle.dumps(STEEP)).solve(3000).error == expected.error
    assert STEEP.solve([]).overlaps.shape == (0, 20) and len(STEEP.solutions(0)) == 1


def test_a_function_gives_what_its_name_gives():
    named, given = (Theory(f, sparse(9, 4), 20, 0.1) for f in ("gelu", lambda x: x * special.ndtr(x)))
    assert given.solve(5000).error == pytest.approx(named.solve(5000).error, rel=1e-7)


def test_merging_the_weights_of_a_wide_teacher_changes_little():
    """1000 weights are kept apart and 1001 are merged, which must matter less than the 1% of a bin."""
    apart, merged = (Theory("relu", dense(k), 2 * k, 0.04).solve(3 * (2 * k) ** 2) for k in (1000, 1001))
    assert merged.error == pytest.approx(apart.error, rel=0.01)
    assert 0 < apart.effective_width == pytest.approx(merged.effective_width, rel=0.01)
