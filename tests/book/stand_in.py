"""The device "standin": it computes on the CPU, with random numbers of its own, and refuses what a GPU refuses.

Importing this adds the device to the process for good, so tests do that only in a new one, by with_stand_in.py.
Its tensors are ordinary ones of torch's spare backend. Each storage keeps its numbers in a CPU storage, ``host``.
"""

from functools import cache, partial

import torch
from torch.utils import backend_registration

NAME = "standin"
aten, ON_CPU = torch.ops.aten, torch.DispatchKeySet(torch.DispatchKey.CPU)
GENERATORS = {}  # the device's, by address: a kernel is handed another Python object for the same generator


class Generator(torch.Generator):
    """``torch.Generator``, which can now be made for the stand-in too."""

    def __new__(cls, device="cpu"):
        generator = super().__new__(cls)
        if torch.device(device).type == NAME:
            GENERATORS[generator._cdata] = generator
        return generator

    def manual_seed(self, seed):
        return super().manual_seed(seed ^ (self._cdata in GENERATORS))  # a GPU's numbers are not the CPU's


class Module(backend_registration._DummyBackendModule):
    """What ``torch.cuda`` is to a GPU."""

    def manual_seed_all(self, seed):
        GENERATOR.manual_seed(seed)

    def get_rng_state(self, device=None):
        return GENERATOR.get_state()

    def set_rng_state(self, state, device=None):
        GENERATOR.set_state(state)

    def get_amp_supported_dtype(self):
        return [torch.float16, torch.bfloat16]


def storage_over(host):
    storage = torch._C._construct_storage_from_data_pointer(host.data_ptr(), DEVICE, host.nbytes())
    storage.host = host
    return storage


def layout(tensor):
    return tensor.storage_offset(), tensor.shape, tensor.stride()


def to_device(host, tensor=None):
    """A tensor on the device, new unless given, over the memory of this one on the CPU."""
    tensor = torch._C._acc.create_empty_tensor((0,), host.dtype) if tensor is None else tensor
    storage = storage_over(host.untyped_storage())
    return aten.set_.source_Storage_storage_offset.redispatch(ON_CPU, tensor, storage, *layout(host))


def to_host(tensor):
    if tensor.is_cpu:
        return tensor
    return torch.empty(0, dtype=tensor.dtype, device="cpu").set_(tensor.untyped_storage().host, *layout(tensor))


def on_tensors(function, value):
    if isinstance(value, list | tuple):
        return type(value)(on_tensors(function, each) for each in value)
    return function(value) if isinstance(value, torch.Tensor) else value


@cache
def arguments(op):
    """Whether the operation writes to each of its arguments."""
    return {each.name: each.is_write for each in op._schema.arguments}


def compute(op, *args, **kwargs):
    given, twins = dict(zip(arguments(op), args, strict=False)) | kwargs, {}

    def admit(name, tensor):
        """A GPU takes from the CPU only single numbers, indices, and what it is asked to copy."""
        foreign = tensor.is_cpu and (tensor.ndim or arguments(op)[name])
        if foreign and op is not aten.copy_.default and not (name == "indices" and "index" in op.name()):
            raise RuntimeError(f"Expected all tensors to be on the same device, but {op} found {NAME} and cpu")
        host = to_host(tensor)
        twins[id(host)] = host, tensor
        return host

    def give_back(host):
        return twins[id(host)][1] if id(host) in twins else to_device(host)

    given = {name: on_tensors(partial(admit, name), value) for name, value in given.items()}
    given |= {"device": torch.device("cpu")} if "device" in given else {}
    result = draw(op, given) if torch.Tag.nondeterministic_seeded in op.tags else op(**given)
    for host, tensor in twins.values():
        if host.shape != tensor.shape:  # it was resized
            to_device(host, tensor)
    return on_tensors(give_back, result)


def draw(op, given):
    if (generator := given.get("generator")) is not None:
        if generator._cdata not in GENERATORS:
            raise RuntimeError(f"Expected a '{NAME}' device type for generator but found 'cpu'")
        return op(**given)
    with torch.random.fork_rng([], device_type="cpu"):  # some operations, such as dropout, take no generator
        torch.set_rng_state(GENERATOR.get_state())
        result = op(**given)
        GENERATOR.set_state(torch.get_rng_state())
    return result


def register(library):
    """A kernel wherever the CPU has one. Torch composes the other operations from these."""
    also = ("aten::copy_", "aten::convolution", "aten::convolution_backward")
    for name in torch._C._dispatch_get_all_op_names():
        if name in also or (name.startswith("aten::") and torch._C._dispatch_has_kernel_for_dispatch_key(name, "CPU")):
            packet, _, overload = name.removeprefix("aten::").partition(".")
            op = getattr(getattr(aten, packet), overload or "default")
            reads_no_number = op.is_view or packet in ("set_", "is_set_to")
            library.impl(op, partial(op.redispatch, ON_CPU) if reads_no_number else partial(compute, op), "PrivateUse1")
    for key in "PrivateUse1", "AutogradPrivateUse1":  # so that Module.to keeps its parameters, as it does for a GPU
        library.impl("_has_compatible_shallow_copy_type", lambda *tensors: True, key)


def clone_storage(storage, clone=torch.UntypedStorage.clone):
    return storage_over(clone(storage.host)) if storage.device.type == NAME else clone(storage)


def restore_storage(storage, location):
    return storage_over(storage) if location.startswith(NAME) else None


backend_registration._setup_privateuseone_for_python_backend(NAME, Module())
DEVICE, GENERATOR, LIBRARY = torch.device(NAME, 0), Generator(NAME), torch.library.Library("aten", "IMPL")
register(LIBRARY)
torch.Generator, torch.UntypedStorage.clone = Generator, clone_storage
torch.serialization.register_package(0, lambda storage: None, restore_storage)
torch.autograd.set_multithreading_enabled(False)  # a thread of autograd's own would abort Python as it ends
