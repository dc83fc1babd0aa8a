"""The stand-in device, given to notebooks as it is to the chapters, fails on the mistakes that a GPU would."""

import pytest
from book_tools import STAND_IN, nbval, verdicts, write_notebook

START = "import copy\nimport torch\nimport bbb\n\nx = torch.arange(6.0, device='standin').view(3, 2)"
MISTAKES = {
    "x + torch.ones(2)": "same device",
    "torch.nn.Linear(2, 1)(x)": "same device",
    "bbb.BayesMLP([2, 1]).to(x.device)(torch.ones(3, 2))": "same device",
    "torch.stack([x.sum(), torch.tensor(1.0)])": "same device",
    "torch.zeros(()).add_(x.sum())": "same device",
    "torch.ones(9)[x.long()]": "same device",
    "x.numpy()": "to numpy",
    "__import__('matplotlib.pyplot').pyplot.plot(x)": "to numpy",
    "torch.randn(2, device=x.device, generator=torch.Generator())": "device type for generator",
}
SOUND = [
    "assert (x * torch.tensor(2.0))[torch.tensor([2])].cpu().numpy().tolist() == [[8, 10]]",
    "y = copy.deepcopy(x)\ny[0].zero_()\nassert (y.sum().item(), x.sum().item()) == (14, 15)",
    "w = torch.ones(2, device=x.device, requires_grad=True)\n(x @ w).sum().backward()\nassert w.grad.tolist() == [6, 9]",
    "layer = torch.nn.Linear(2, 1)\nweight = layer.weight\nassert layer.to(x.device).weight is weight",
    "torch.randn(2, device=x.device, generator=torch.Generator(x.device))",
    """
def draws(device):
    with bbb.seeded(0, device=device):
        return torch.randn(4, device=device).tolist()

assert draws("standin") == draws("standin") != draws("cpu")
""",
]


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    """One kernel runs all the cases, since nbval goes on after a cell has failed."""
    path = write_notebook(tmp_path_factory.mktemp("stand-in") / "cases.ipynb", START, *SOUND, *MISTAKES)
    result = nbval(path, strict=False, **STAND_IN)
    return dict(zip([START, *SOUND, *MISTAKES], verdicts(result), strict=True)), result.stdout.partition(
        "short test summary"
    )[0]


@pytest.mark.parametrize("source", SOUND)
def test_it_computes_what_a_gpu_would(source, checked):
    passed, printed = checked
    assert passed[source], printed


@pytest.mark.parametrize(("source", "message"), MISTAKES.items())
def test_it_refuses_what_a_gpu_would(source, message, checked):
    passed, printed = checked
    (report,) = (part for part in printed.split("Notebook cell execution failed") if f"Input:\n{source}\n" in part)
    assert not passed[source] and message in report.partition("short test summary")[0]
