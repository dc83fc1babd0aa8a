"""The fused training step: the algorithm of :mod:`bbb.steps`, at about the cost of its matrix products.

``step.py`` plans each epoch from what ``safety.py`` allows. On a CPU, ``update.c`` makes one pass over the weights, and
``network.c`` does the backpropagation of a perceptron, with the products of ``matmul.c`` and ``sparse.c``; ``build.py``
compiles them at first use. ``local.py`` backpropagates with the same products under local sampling. ``compiled.py`` is
the pass for a GPU. Only the names below are public.
"""

from bbb.fast.loop import NativeLoop
from bbb.fast.network import for_inference
from bbb.fast.step import fuse

__all__ = ["NativeLoop", "for_inference", "fuse"]
