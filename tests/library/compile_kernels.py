"""Builds each form of the Triton kernels for one kind of card, with no card present, and prints what it needs as JSON."""

import json
import re
import subprocess
import sys
import tempfile

import torch
import triton
from torch import nn
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

import bbb
from bbb.fast import gpu, graphs, triton_kernels
from bbb.fast.step import FusedStep
from bbb.steps import PlainStep

TYPES = {torch.float32: "*fp32", torch.float64: "*fp64", torch.int64: "*i64", int: "i32", float: "fp32"}


def launches():
    """The kernels that real steps ask for: each with its arguments' types, and its constants."""
    found = {}

    def note(name, programs, *arguments):
        given = dict(zip(getattr(triton_kernels, name).arg_names, arguments, strict=True))
        constants = {key: value for key, value in given.items() if value is None or key == "tile"}
        types = {k: "constexpr" if k in constants else TYPES[getattr(v, "dtype", type(v))] for k, v in given.items()}
        found[name, *constants] = name, types, constants

    gpu.launch, graphs.MOST_GRAPHS = note, 0
    for optimizer in torch.optim.Adam, torch.optim.SGD:
        for model in (
            bbb.BayesMLP([2, 2]),
            bbb.BayesMLP([2, 2], sampling="local"),
            nn.Sequential(nn.Dropout(), nn.Linear(2, 2)),
        ):
            step = FusedStep(
                PlainStep(model, bbb.CategoricalLikelihood(), optimizer(model.parameters())), compiled=True
            )
            step.epoch([(torch.ones(1, 2), torch.zeros(1, dtype=int))] * 2, [0.5, 0.5])
    return found.values()


def usage(name, types, constants, capability):
    aligned = [key for key, kind in types.items() if kind.startswith("*") or key == "size"]
    hints = {(list(types).index(key),): [["tt.divisibility", 16]] for key in aligned}
    source = ASTSource(getattr(triton_kernels, name), types, constants, hints)
    built = triton.compile(source, target=GPUTarget("cuda", capability, 32), options={"num_warps": gpu.WARPS})
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(built.asm["cubin"])
        file.flush()
        report = subprocess.check_output([triton.knobs.nvidia.cuobjdump.path, "-res-usage", file.name], text=True)
    needs = {key: int(value) for key, value in re.findall(r"\b(REG|STACK|LOCAL):(\d+)", report)}
    return needs | {"name": name, "wide_loads": bool(re.search(r"ld\.global\.v4", built.asm["ptx"]))}


if __name__ == "__main__":
    forms = list(launches())
    print(json.dumps({capability: [usage(*form, int(capability)) for form in forms] for capability in sys.argv[1:]}))
