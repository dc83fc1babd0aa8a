"""The kernel's parts: its noise, its matrix product, and what happens when it cannot be built."""

import math
import warnings
from ctypes import c_int64, c_uint64

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import bbb
from bbb.fast import build
from bbb.fast.kernel import BLOCK, Matrix, address

SIZE = 2**22
LIMIT = 4.5  # standard errors


def noise(kernel, seed=1, draw=0, size=SIZE):
    eps = torch.empty(size)
    kernel.bbb_noise(c_uint64(seed), draw, 0, size // BLOCK, address(eps))
    return eps.double().numpy()


def threefry(counter, key, rounds):
    """Threefry-4x32, as Salmon et al. define it."""
    rotations = [(10, 26), (11, 21), (13, 27), (23, 5), (6, 20), (17, 11), (25, 10), (18, 20)]
    key = [*key, 0x1BD11BDA ^ key[0] ^ key[1] ^ key[2] ^ key[3]]
    x = [(word + part) % 2**32 for word, part in zip(counter, key, strict=False)]
    for number in range(rounds):
        pairs = ((0, 3), (2, 1)) if number % 2 else ((0, 1), (2, 3))
        for (a, b), by in zip(pairs, rotations[number % 8], strict=True):
            x[a] = (x[a] + x[b]) % 2**32
            x[b] = (x[b] << by | x[b] >> 32 - by) % 2**32 ^ x[a]
        if number % 4 == 3:
            n = number // 4 + 1
            x = [(x[i] + key[(n + i) % 5] + n * (i == 3)) % 2**32 for i in range(4)]
    return x


def test_the_noise_is_box_muller_on_threefry(kernel):
    assert threefry([0] * 4, [0] * 4, 20) == [0x9C6CA96A, 0xE17EAE66, 0xFC10ECD4, 0x5256A7D8]  # the published answer
    words = np.array([threefry([i, 2, 7, 0], [5, 3, 0, 0], 12) for i in range(BLOCK // 4)], np.uint32)
    uniform, turn = words.T.reshape(2, -1)
    radius = np.sqrt(-2 * np.log(((uniform >> 1) + 0.5) / 2**31))
    angle = (turn | 1).view(np.int32) / 2**31 * math.pi / 2
    expected = np.concatenate([radius * np.sin(angle), radius * np.cos(angle) * np.where(turn & 1, -1, 1)])
    np.testing.assert_allclose(noise(kernel, 3 * 2**32 + 5, 7, 3 * BLOCK)[-BLOCK:], expected, atol=1e-5)


def test_moments(kernel):
    eps = noise(kernel)
    for power, mean, variance in (1, 0, 1), (2, 1, 2), (3, 0, 15), (4, 3, 96), (6, 15, 10170):
        assert abs(np.mean(eps**power) - mean) < LIMIT * math.sqrt(variance / SIZE)
    assert stats.kstest(eps[: 2**19], "norm").pvalue > 1e-4


def test_tails(kernel):
    eps = np.concatenate([noise(kernel, draw=draw) for draw in range(4)])
    for cut in 1, 2, 3, 4, 4.5:
        expected = len(eps) * stats.norm.sf(cut)
        for count in np.sum(eps > cut), np.sum(eps < -cut):
            assert abs(count - expected) < LIMIT * math.sqrt(expected)
    assert 5 < np.abs(eps).max() < 6.7


@pytest.mark.parametrize(
    "other",
    [{"lag": lag} for lag in (1, 2, BLOCK // 4, BLOCK // 2, BLOCK, 784)]
    + [{"draw": 1}, {"draw": 256}, {"seed": 2}, {"seed": 2**32 + 1}],
    ids=str,
)
def test_no_correlation_across_weights_steps_or_seeds(kernel, other):
    size = SIZE // 4
    first = noise(kernel, size=size)
    second = np.roll(first, other["lag"]) if "lag" in other else noise(kernel, size=size, **other)
    for power in 1, 2:
        assert abs(np.corrcoef(first**power, second**power)[0, 1]) < LIMIT / math.sqrt(size)


def random_matrix(rows, columns, flip, filled=1.0):
    shape = (columns, rows) if flip else (rows, columns)
    matrix = torch.randn(shape) * (torch.rand(shape) < filled)
    return matrix.T if flip else matrix


def product(routine, a, b, threads=1):
    """What the routine returns, and its product. It must not write past the end."""
    c = torch.full((len(a) + 1, b.shape[1]), math.inf)
    operands = (Matrix(address(part), *part.stride()) for part in (a, b))
    returned = routine(*map(c_int64, (len(a), b.shape[1], len(b))), *operands, address(c), threads)
    assert c[-1].isinf().all()
    return returned, c[:-1]


@given(m=st.integers(1, 40), n=st.integers(1, 150), k=st.integers(1, 900), flip_a=st.booleans(), flip_b=st.booleans())
def test_the_matrix_product_at_any_shape(kernel, m, n, k, flip_a, flip_b):
    with bbb.seeded(m, n, k):
        a, b = random_matrix(m, k, flip_a), random_matrix(k, n, flip_b)
    torch.testing.assert_close(product(kernel.bbb_matmul, a, b)[1], a @ b, rtol=1e-4, atol=2e-4)


@given(
    m=st.integers(190, 230),
    n=st.integers(190, 260),
    k=st.integers(300, 900),
    flips=st.tuples(st.booleans(), st.booleans()),
    filled=st.sampled_from([(0.1, 1), (1, 0.1), (0.1, 0.05), (0, 1)]),
)
def test_the_sparse_product_at_any_shape_and_thread_count(kernel, m, n, k, flips, filled):
    with bbb.seeded(m, n, k):
        a, b = random_matrix(m, k, flips[0], filled[0]), random_matrix(k, n, flips[1], filled[1])
    taken, c = product(kernel.sparse_matmul, a, b)
    assert taken
    torch.testing.assert_close(c, a @ b, rtol=1e-4, atol=2e-4)
    assert torch.equal(product(kernel.bbb_matmul, a, b, threads=3)[1], c)


def test_skipping_zeros_changes_no_bit(kernel):
    with bbb.seeded(0):
        a, b = random_matrix(128, 784, False, filled=0.1), random_matrix(784, 400, True)
    assert product(kernel.sparse_matmul, a, b)[0] and not product(kernel.sparse_matmul, a[:16], b)[0]  # too small
    assert torch.equal(product(kernel.bbb_matmul, a, b)[1][:16], product(kernel.bbb_matmul, a[:16], b)[1])


def test_full_matrices_take_the_dense_product(kernel):
    assert not product(kernel.sparse_matmul, torch.ones(128, 784), torch.ones(784, 400))[0]


@pytest.mark.parametrize("compiler", ["no-such-compiler", "false"])
def test_without_a_compiler_it_says_so_once_and_trains_plainly(monkeypatch, compiler):
    monkeypatch.setenv("CC", compiler)
    build.load.cache_clear()
    arguments = bbb.BayesMLP([2, 2]), bbb.CategoricalLikelihood(), (torch.ones(4, 2), torch.zeros(4, dtype=int)), 1
    try:
        with pytest.warns(UserWarning, match="takes the slower plain one"):
            assert not bbb.fit(*arguments, progress=False).fused
        with warnings.catch_warnings(action="error"):
            assert not bbb.fit(*arguments, progress=False).fused
        with pytest.raises(ValueError, match="compiler"):
            bbb.fit(*arguments, fused=True)
    finally:
        build.load.cache_clear()


@pytest.fixture
def small_build(tmp_path, monkeypatch):
    """``build.load`` for a kernel of one function, with a cache of its own."""
    (tmp_path / "answer.c").write_text("int answer(void) { return 42; }")
    monkeypatch.setattr(build, "HERE", tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    with warnings.catch_warnings(action="error"):
        yield build.load.__wrapped__


def test_a_cached_kernel_that_was_cut_short_is_rebuilt(kernel, small_build, tmp_path):
    small_build()
    [library] = tmp_path.glob("cache/bbb/kernels/*")
    whole = library.read_bytes()
    library.unlink()  # this process has it mapped
    library.write_bytes(whole[:8000])
    assert small_build().answer() == 42 and library.read_bytes() == whole


@pytest.mark.parametrize("fault", ["read-only", "noexec"])
def test_a_cache_that_cannot_be_used_is_done_without(kernel, small_build, tmp_path, monkeypatch, fault):
    def refuse_the_cache(path, load=build.ctypes.CDLL):
        if path.startswith(str(tmp_path)):
            raise OSError("failed to map segment from shared object")
        return load(path)

    if fault == "noexec":
        monkeypatch.setattr(build.ctypes, "CDLL", refuse_the_cache)
    else:
        (tmp_path / "cache").touch()  # permissions would not stop root
    assert small_build().answer() == 42


def test_mingws_gcc_is_not_asked_for_wide_vectors():
    assert set(build.NATIVE).isdisjoint(build.flags("#define __MINGW32__ 1"))
    assert set(build.NATIVE) < set(build.flags("#define __MINGW32__ 1\n#define __clang__ 1"))


@pytest.mark.parametrize(
    "tensor",
    [torch.ones(6).half(), torch.ones(5), torch.ones(12)[::2], torch.ones(6, device="meta"), torch.ones(6).to_sparse()],
    ids=["half", "short", "strided", "meta", "sparse"],
)
def test_no_other_tensor_reaches_c(tensor):
    with pytest.raises(ValueError, match="the kernel needs 6 contiguous numbers of torch.float32 on the CPU"):
        address(tensor, 6)
