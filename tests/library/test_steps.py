import pytest
import torch
from small_problems import PRIORS, flat, network, ordinary_network, two_classes
from torch.distributions import Normal
from torch.nn.functional import cross_entropy
from torch.testing import assert_close

import bbb
from bbb.steps import PlainStep

CLASSES = bbb.CategoricalLikelihood()


def prior_slope(prior, w):
    """d log P(w) / dw, by hand."""
    if isinstance(prior, bbb.GaussianPrior):
        return -w / prior.sigma**2
    slab = prior.pi * Normal(0, w.new_tensor(prior.sigma1)).log_prob(w).exp()
    spike = (1 - prior.pi) * Normal(0, w.new_tensor(prior.sigma2)).log_prob(w).exp()
    return -w * (slab / prior.sigma1**2 + spike / prior.sigma2**2) / (slab + spike)


def papers_gradient(model, x, y, share):
    """The paper's update, for f = share * (log q - log P) - log P(D | w). Autograd sees only the last term."""
    noise = [torch.randn_like(q.mu) for q in bbb.posteriors(model)]
    parts = [(q.prior, q.mu.detach(), q.rho.detach(), eps) for q, eps in zip(bbb.posteriors(model), noise, strict=True)]
    w1, b1, w2, b2 = draws = [(mu + torch.log(1 + rho.exp()) * eps).requires_grad_() for _, mu, rho, eps in parts]
    nll = cross_entropy((x @ w1.T + b1).relu() @ w2.T + b2, y, reduction="sum")
    nll.backward()
    deltas = []
    for (prior, mu, rho, eps), draw in zip(parts, draws, strict=True):
        w, sigma = draw.detach(), torch.log(1 + rho.exp())
        df_dw = share * (-(w - mu) / sigma**2 - prior_slope(prior, w)) + draw.grad
        df_dmu = share * (w - mu) / sigma**2
        df_drho = share * ((w - mu) ** 2 / sigma**3 - 1 / sigma) / (1 + torch.exp(-rho))
        deltas += [df_dw + df_dmu, df_dw * eps / (1 + torch.exp(-rho)) + df_drho]
    return torch.cat([delta.flatten() for delta in deltas]).cpu(), nll.detach()


@pytest.mark.parametrize("samples", [1, 3])
@pytest.mark.parametrize("prior", PRIORS)
def test_steps_of_sgd_are_the_papers_update(prior, samples, device):
    model = network(prior=PRIORS[prior], init_sigma=0.2).to(device, torch.float64)
    x, y = two_classes()
    x, y = x.to(device, torch.float64), y.to(device)
    step = PlainStep(model, CLASSES, torch.optim.SGD(model.parameters(), lr=0.01), samples, closed_form=False)
    for share in bbb.kl_weights(3, "geometric"):
        with bbb.seeded(share, device=device):
            deltas, nlls = zip(*(papers_gradient(model, x, y, share) for _ in range(samples)), strict=True)
        expected = flat(model) - 0.01 * sum(deltas) / samples
        with bbb.seeded(share, device=device):
            assert_close(step(x, y, share), sum(nlls) / samples)
        assert_close(flat(model), expected, rtol=0, atol=1e-12)


def test_an_optimiser_that_evaluates_many_times_reports_the_first_cost():
    model, (x, y) = ordinary_network(dropout=0), two_classes()
    before = CLASSES.nll(model(x), y)
    assert PlainStep(model, CLASSES, torch.optim.LBFGS(model.parameters(), max_iter=5))(x, y, 1.0) == before
    assert CLASSES.nll(model(x), y) < before / 2
