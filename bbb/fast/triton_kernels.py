"""update.c and noise.h in Triton, for a GPU. Whatever changes between steps is read from the device's memory."""

from typing import TypeAlias

import triton
import triton.language as tl

Values: TypeAlias = tl.tensor  # a pointer, a number, or a tile of either


@triton.jit
def _rotate(x: Values, by: tl.constexpr) -> Values:
    return (x << by) | (x >> (32 - by))


@triton.jit
def _round(a: Values, b: Values, c: Values, d: Values, by_b: tl.constexpr, by_d: tl.constexpr) -> Values:
    a, c = a + b, c + d
    return a, _rotate(d, by_d) ^ c, c, _rotate(b, by_b) ^ a  # b and d change places


@triton.jit
def _random_bits(counter: Values, position: Values, draw: Values) -> Values:
    """Threefry-4x32 with 12 rounds. Of the four words, noise.h has these two at ``position`` and 64 places from it."""
    low, high = tl.load(counter).to(tl.uint32), tl.load(counter + 1).to(tl.uint32)
    parity = low ^ high ^ 0x1BD11BDA
    a, b = (position % 32).to(tl.uint32) + low, (position // 128).to(tl.uint32) + high
    d = a ^ a
    c = d + draw.to(tl.uint32)
    for third in tl.static_range(3):
        if third == 1:
            a, b, c, d = _round(a, b, c, d, 6, 20)
            a, b, c, d = _round(a, b, c, d, 17, 11)
            a, b, c, d = _round(a, b, c, d, 25, 10)
            a, b, c, d = _round(a, b, c, d, 18, 20)
            c, d = c + parity, d + low + 2
        else:
            a, b, c, d = _round(a, b, c, d, 10, 26)
            a, b, c, d = _round(a, b, c, d, 11, 21)
            a, b, c, d = _round(a, b, c, d, 13, 27)
            a, b, c, d = _round(a, b, c, d, 23, 5)
            if third == 0:
                a, d = a + high, d + parity + 1
            else:
                b, c, d = b + parity, c + low, d + high + 3
    first = position % 64 < 32
    return tl.where(first, a, b), tl.where(first, c, d)


@triton.jit
def _log1p_ratio(x: Values) -> Values:
    inverse = 1 / (2 + x)
    s2 = x * inverse * (x * inverse)
    return inverse * ((1.99999967 + 0.666760029 * s2) + s2 * s2 * (0.395894613 + 0.342260501 * s2))


@triton.jit
def _random_normals(counter: Values, position: Values, draw: Values) -> Values:
    bits, turn = _random_bits(counter, position, draw)
    u = ((bits >> 1).to(tl.int32).to(tl.float32) + 0.5).to(tl.int32, bitcast=True)
    fraction = ((u & 0x7FFFFF) | 0x3F800000).to(tl.float32, bitcast=True) - 1
    radius = tl.sqrt(2 * tl.abs((158 - (u >> 23)).to(tl.float32) * 0.693147181 - fraction * _log1p_ratio(fraction)))
    t = (turn | 1).to(tl.int32, bitcast=True).to(tl.float32) * (1 / 2147483648)
    t2 = t * t
    sine = 1.57079632 + t2 * (-0.64596376 + t2 * (0.0796899183 + t2 * (-0.00467414384 + t2 * 1.51671704e-4)))
    cosine = 0.999999953 + t2 * (-1.2336982 + t2 * (0.253650674 + t2 * (-0.0208105152 + t2 * 8.58134467e-4)))
    return radius * tl.where(position % 128 < 64, t * sine, tl.where((turn & 1) == 1, -cosine, cosine))


@triton.jit
def _softplus(rho: Values) -> Values:
    """Sigma, and sigmoid(rho) / sigma. Below zero they share the factor e^rho, which is cancelled by hand."""
    e = tl.exp(-tl.minimum(tl.abs(rho), 87.0))
    ratio = _log1p_ratio(e)
    sigma = tl.where(rho < 0, 0.0, rho) + e * ratio
    return sigma, 1 / ((1 + e) * tl.where(rho < 0, ratio, sigma))


@triton.jit
def _descend(value: Values, grad: Values, m: Values, v: Values, rule: Values, at: Values, live: Values) -> Values:
    """The next value. ``rule`` is a row of what :func:`tick` wrote, and ``m`` is None under plain SGD."""
    grad += tl.load(rule + 7) * value
    if m is not None:
        first = tl.load(rule + 1) * tl.load(m + at, live, 0.0) + tl.load(rule + 3) * grad
        second = tl.load(rule + 2) * tl.load(v + at, live, 1.0) + tl.load(rule + 4) * grad * grad
        tl.store(m + at, first, live)
        tl.store(v + at, second, live)
        grad = first / (tl.sqrt(second) * tl.load(rule + 5) + tl.load(rule + 6))
    return value - tl.load(rule) * grad


@triton.jit
def tick(settings: Values, rules: Values) -> None:
    """Count a step of one parameter. From its row of lr, both betas, eps, weight decay and both betas to the power of
    the count, in double precision, write the ``Rule`` of update.c.
    """
    row, rule = settings + 8 * tl.program_id(0), rules + 8 * tl.program_id(0)
    beta1, beta2 = tl.load(row + 1), tl.load(row + 2)
    power1, power2 = tl.load(row + 5) * beta1, tl.load(row + 6) * beta2
    tl.debug_barrier()  # every thread reads the old powers before one of them writes the new
    tl.store(row + 5, power1)
    tl.store(row + 6, power2)
    tl.store(rule, tl.load(row).to(tl.float32) / (1 - power1).to(tl.float32))
    tl.store(rule + 1, beta1.to(tl.float32))
    tl.store(rule + 2, beta2.to(tl.float32))
    tl.store(rule + 3, (1 - beta1).to(tl.float32))
    tl.store(rule + 4, (1 - beta2).to(tl.float32))
    tl.store(rule + 5, 1 / tl.sqrt((1 - power2).to(tl.float32)))
    tl.store(rule + 6, tl.load(row + 3).to(tl.float32))
    tl.store(rule + 7, tl.load(row + 4).to(tl.float32))


@triton.jit(do_not_specialize=["first_block", "samples"])
def update(
    mu: Values,
    mu_m: Values,
    mu_v: Values,
    mu_grad: Values,
    rho: Values,
    rho_m: Values,
    rho_v: Values,
    rho_grad: Values,
    w: Values,
    eps: Values,
    grad: Values,
    direct: Values,
    rules: Values,
    prior: Values,
    kl_weight: Values,
    counter: Values,
    size: int,
    first_block: int,
    samples: int,
    tile: tl.constexpr,
) -> None:
    r"""The pass over one tensor: complexity gradient, optimiser update and next draw, with the arrays of kernel.h.

    With :math:`g = \partial_w \mathrm{nll} - \beta \, \partial_w \log P(w)` averaged over the draws, it descends along

    .. math:: \partial_\mu = g, \qquad \partial_\rho = (g \epsilon - \beta / \sigma) \, \mathrm{sigmoid}(\rho)

    ``prior`` holds the precision that is taken in closed form, those of slab and spike, and their log odds at zero.
    An ordinary weight has no ``rho``. Without ``rules`` it only draws.
    """
    at = tl.program_id(0).to(tl.int64) * tile + tl.arange(0, tile)
    live = at < size
    mean = tl.load(mu + at, live, 0.0)
    if rho is None:
        d_mu = tl.load(grad + at, live, 0.0)
    else:
        spread = tl.load(rho + at, live, 0.0)
        sigma, slope_over_sigma = _softplus(spread)
        if rules is not None:
            beta, closed, share = tl.load(kl_weight), tl.load(prior), 1.0 / samples
            precision1, precision2, slope = tl.load(prior + 1), tl.load(prior + 2), slope_over_sigma * sigma
            d_mu, d_rho = beta * closed * mean, beta * (closed * sigma * slope - slope_over_sigma)
            if direct is not None:
                d_mu += share * tl.load(direct + at, live, 0.0)
                d_rho += share * tl.load(direct + size + at, live, 0.0)
            row = at
            for _ in range(samples):
                noise = tl.load(eps + row, live, 0.0)
                drawn = mean + sigma * noise
                log_odds = 0.5 * (precision2 - precision1) * drawn * drawn - tl.load(prior + 3)
                odds = tl.exp(tl.minimum(tl.maximum(log_odds, -50.0), 50.0))  # that the draw came from the slab
                pull = beta * (precision1 - closed + (precision2 - precision1) / (1 + odds))
                g = share * (tl.load(grad + row, live, 0.0) + drawn * pull)
                d_mu += g
                d_rho += g * noise * slope
                row += size
            if rho_grad is not None:
                tl.store(rho_grad + at, d_rho, live)
            spread = _descend(spread, d_rho, rho_m, rho_v, rules + 8, at, live)
            tl.store(rho + at, spread, live)
            sigma, slope_over_sigma = _softplus(spread)
    if rules is not None:
        if mu_grad is not None:
            tl.store(mu_grad + at, d_mu, live)
        mean = _descend(mean, d_mu, mu_m, mu_v, rules, at, live)
        tl.store(mu + at, mean, live)
    if rho is not None:
        row = at
        for sample in range(samples):
            noise = _random_normals(counter, at + first_block.to(tl.int64) * 128, tl.load(counter + 2) + sample)  # type: ignore[attr-defined]
            tl.store(eps + row, noise, live)
            tl.store(w + row, mean + sigma * noise, live)
            row += size


@triton.jit(do_not_specialize=["batch", "features", "threshold"])
def drop(
    x: Values, out: Values, counter: Values, batch: int, features: int, threshold: int, scale: float, tile: tl.constexpr
) -> None:
    """Dropout with the masks of network.c, which counts its activations feature by feature."""
    at = tl.program_id(0) * tile + tl.arange(0, tile)
    live, position = at < batch * features, at % features * batch + at // features
    low, high = _random_bits(counter, position, tl.load(counter + 2))
    kept = (tl.where(position % 128 < 64, low, high) >> 1).to(tl.int32) >= threshold
    tl.store(out + at, tl.load(x + at, live, 0.0) * tl.where(kept, scale, 0.0), live)
