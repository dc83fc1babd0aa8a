"""The fused training step: the algorithm of :mod:`bbb.steps`, at about the cost of its matrix products.

``choice.py`` decides whether to take it, and ``step.py`` plans each epoch from what ``safety.py`` allows.

On a CPU, ``update.c`` makes one pass over the weights, and ``network.c`` does the backpropagation of a perceptron, with
the products of ``matmul.c`` and ``sparse.c``. ``draws.c`` shares a step's draws among the threads, and ``build.py``
compiles them all at first use. ``local.py`` is for local sampling, and ``ensemble.py`` for prediction. On a GPU,
``gpu.py`` does the same with ``triton_kernels.py``, and ``graphs.py`` replays whole steps. Only the names below are public.
"""

from bbb.fast.choice import available, fuse
from bbb.fast.loop import NativeLoop
from bbb.fast.network import for_inference

__all__ = ["NativeLoop", "available", "for_inference", "fuse"]
