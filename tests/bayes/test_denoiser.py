"""The information in a noisy matrix Σ v_i w_i w_iᵀ, against explicit matrices and known limits."""

import numpy as np
import pytest
from scipy import integrate, optimize

from featlearn.bayes import dense, power_law
from featlearn.bayes.denoiser import Denoiser, denoise
from featlearn.bayes.head import Head


@pytest.mark.parametrize("v", [power_law(200, 0), power_law(200, 0.5) * (-1) ** np.arange(200), dense(400)])
@pytest.mark.parametrize("snr", [200, 10_000])
def test_the_error_is_that_of_the_best_eigenvalues_of_an_explicit_matrix(v, snr):
    """Traces of these matrices stray by a few parts in d, and the bound is ten."""
    d, rng = 400, np.random.default_rng(0)
    W, Z = rng.normal(0, d**-0.5, (len(v), d)), rng.normal(0, (2 * d) ** -0.5, (d, d))
    S = (W.T * v) @ W
    U = np.linalg.eigh(snr**0.5 * S + Z + Z.T)[1]
    rotated = U.T @ S @ U
    error = np.sum(rotated**2) - np.sum(rotated.diagonal() ** 2)
    scaled = Denoiser(v / v[0], np.ones(len(v)), d)(np.log(snr * v[0] ** 2))[1]
    assert scaled / snr == pytest.approx(error, rel=10 / d)


def test_the_information_is_the_integral_of_the_error():
    """The two come from different integrals over the spectrum. Each is good to about 1e-4."""
    v, counts, log_snr = np.array([1, 0.4, -0.2]), np.array([1.0, 10, 30]), np.linspace(-12, 7, 153)
    information, error = np.transpose([denoise(v * np.exp(x / 2), counts, 100) for x in log_snr])
    assert integrate.simpson(error, x=log_snr) == pytest.approx(information[-1], rel=1e-4)


@pytest.mark.parametrize("snr", [0.001, 0.5, 2, 100, 1e30])
def test_one_spike_in_many_dimensions_has_the_known_error(snr):
    """The overlap is 1 − 1/ρ above ρ = 1, and the error 1 − q²."""
    known = (2 * np.log(snr) + 1 / snr, 2 - 1 / snr) if snr > 1 else (snr, snr)
    assert denoise(np.array([snr**0.5]), np.ones(1), 10**9) == pytest.approx(known, rel=1e-3)


@pytest.mark.parametrize("k", [10, 20, 40])
@pytest.mark.parametrize("prior", [0.3, 10])
def test_nearly_known_rows_have_the_information_of_their_jacobian(k, prior):
    """A linear Gaussian model has J = (2/d) ln det(1 + X LᵀL). Finite matrices differ by a few parts in d."""
    d, rng = 40, np.random.default_rng(0)
    W, (first, second) = rng.normal(0, d**-0.5, (k, d)), np.triu_indices(d, 1)
    L = W.T[first, :, None] * np.eye(d)[second, None] + W.T[second, :, None] * np.eye(d)[first, None]
    L = L.reshape(len(first), -1)
    seen = prior * np.r_[np.linalg.eigvalsh(L @ L.T), np.zeros(max(k * d - len(L), 0))][-k * d :]
    kept = np.mean(1 / (1 + seen))
    explicit = 2 * k * (np.mean(np.log1p(seen)) + np.log(kept) + 1 - kept)
    assert Head(k, d)(2 * k * prior * kept, 0)[0] == pytest.approx(explicit, rel=3 / d)


def bend(k, d, x, share=1e-6):
    """The coefficient of 1 − q in −J/2K."""
    head = Head(k, d)
    return (head(2 * k * x, 0)[0] - head(2 * k * x, share)[0]) / (k * share)


def test_the_term_in_one_minus_q_has_its_two_known_limits():
    """Gaussian fluctuations of the overlaps between pairs of rows give the first, to order γ = 0.001.

    The second follows from the spike's J, since rows that S has fixed up to a rotation turn freely.
    """
    x = 0.5
    assert bend(1, 1000, x) == pytest.approx(0.001 / 2 * x**3 * (3 - x - x * x) / (1 - x * x), rel=0.02)
    for x in (2, 10):
        assert bend(1, 10_000, x) == pytest.approx((1 - 1 / x) / 2, rel=1e-3)


@pytest.mark.parametrize(("missing", "share"), [(30, 0.5), (300, 0.1), (1e12, 0.3)])
def test_the_head_returns_its_own_derivatives(missing, share):
    head, up, down = Head(50, 100), np.exp(1e-5), np.exp(-1e-5)
    by_snr = (head(missing * up, share)[0] - head(missing * down, share)[0]) / 2e-5
    by_error = (head(missing * up, share * up)[0] - head(missing * down, share * down)[0]) / 2e-5
    assert head(missing, share)[1:] == pytest.approx((by_snr, by_error), rel=1e-6)


def sampled_gap(k, d, snr, field):
    """1 − q for rows that are seen through S at ``snr`` = rv², and each on its own at the ratio ``field``."""
    rng, step = np.random.default_rng(0), 0.3 / np.sqrt(snr + field)
    truth, noise, velocity = rng.normal(0, d**-0.5, (3, k, d))
    entries = rng.normal(0, (2 * d) ** -0.5, (d, d))
    matrix = snr * truth.T @ truth + snr**0.5 * (entries + entries.T)
    W, hint, damping, gaps = truth.copy(), field * truth + field**0.5 * noise, np.exp(-step), []
    for _ in range(1500):  # kinetic Langevin steps at the temperature 1/d
        velocity += step * (hint - (1 + field) * W + W @ (matrix - snr * W.T @ W))
        W += step / 2 * velocity
        velocity = damping * velocity + rng.normal(0, np.sqrt((1 - damping**2) / d), (k, d))
        W += step / 2 * velocity
        gaps.append(np.sum((W - truth) ** 2) / (2 * k))
    return np.mean(gaps[200:])


@pytest.mark.parametrize(("k", "snr", "field"), [(50, 10, 1.5), (50, 10, 4), (25, 30, 1), (100, 5, 3)])
def test_the_head_has_the_overlap_of_a_sampled_posterior(k, snr, field):
    """Its relative error is of second order in 1 − q. One set of kd weights adds a scatter of √(2/kd)."""
    head, d = Head(k, 100), 100

    def excess(q):  # of q/(1 − q) = field + c·snr·q
        missing = snr * k * (1 - q * q)
        return field + head(missing, 1 - q * q)[2] / missing * snr * q - q / (1 - q)

    gap = 1 - optimize.brentq(excess, 0.1, 0.999)
    assert sampled_gap(k, d, snr, field) == pytest.approx(gap, rel=gap**2 + 3 * np.sqrt(2 / (k * d)))
