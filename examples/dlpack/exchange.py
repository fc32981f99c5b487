"""NumPy and PyTorch share arrays with tgraph through DLPack, and nothing is copied.

usage: python exchange.py build/src/libtgraph.so
"""

import ctypes
import sys
import weakref
from ctypes import c_char_p, c_int, c_void_p, py_object
from typing import Any

import numpy as np
import torch


def declare(library: ctypes.CDLL, name: str, result: Any, *parameters: Any) -> Any:
    function = library[name]
    function.restype, function.argtypes = result, parameters
    return function


tgraph = ctypes.CDLL(sys.argv[1])
graph_new = declare(tgraph, "tg_graph_new", c_void_p, c_void_p)
graph_free = declare(tgraph, "tg_graph_free", None, c_void_p)
graph_error = declare(tgraph, "tg_graph_error", c_char_p, c_void_p)
from_dlpack = declare(tgraph, "tg_from_dlpack", c_void_p, c_void_p, c_void_p, c_void_p)
to_dlpack = declare(tgraph, "tg_to_dlpack", c_void_p, c_void_p)
data = declare(tgraph, "tg_data", c_void_p, c_void_p)
matmul = declare(tgraph, "tg_matmul", c_void_p, c_void_p, c_void_p)
softmax = declare(tgraph, "tg_softmax", c_void_p, c_void_p, c_int)

# Python passes the struct in a capsule, which whoever takes the struct over renames.
FRESH, USED = b"dltensor_versioned", b"used_dltensor_versioned"
capsule_new = declare(ctypes.pythonapi, "PyCapsule_New", py_object, c_void_p, c_char_p, c_void_p)
capsule_pointer = declare(ctypes.pythonapi, "PyCapsule_GetPointer", c_void_p, py_object, c_char_p)
capsule_rename = declare(ctypes.pythonapi, "PyCapsule_SetName", c_int, py_object, c_char_p)


def borrow(graph: int, array: Any) -> Any:
    capsule = array.__dlpack__(max_version=(1, 0))
    managed = capsule_pointer(capsule, FRESH)
    capsule_rename(capsule, USED)
    return from_dlpack(graph, managed, None)


class Shared:
    """A tensor of tgraph as from_dlpack takes it. That call becomes the owner of the capsule."""

    def __init__(self, graph: int, tensor: int) -> None:
        self.graph, self.tensor = graph, tensor

    def __dlpack_device__(self) -> tuple[int, int]:
        return 1, 0  # the CPU

    def __dlpack__(self, **_: Any) -> Any:
        managed = to_dlpack(self.tensor)
        if not managed:
            raise BufferError(graph_error(self.graph).decode())
        return capsule_new(managed, FRESH, None)


def main() -> None:
    images = np.random.default_rng(0).standard_normal((8, 64), dtype=np.float32)[::-2]
    images.flags.writeable = False
    weight = torch.randn(64, 10)
    expected = torch.softmax(torch.tensor(images.copy()) @ weight, 1)

    graph = graph_new(None)
    x, w = borrow(graph, images), borrow(graph, weight)
    assert data(w) == weight.data_ptr()
    watched = weakref.ref(images)
    del images
    assert watched() is not None
    print("tgraph reads a strided, read-only NumPy array and a PyTorch tensor where they lie")

    y = softmax(matmul(x, w), 1)
    for_numpy, for_torch = np.from_dlpack(Shared(graph, y)), torch.from_dlpack(Shared(graph, y))
    assert for_numpy.ctypes.data == for_torch.data_ptr() == data(y)
    assert not for_numpy.flags.writeable
    print(f"all three see the result at {data(y):#x}")

    graph_free(graph)
    assert watched() is None
    torch.testing.assert_close(for_torch, expected)
    print("the graph let go of its inputs, and the result lives on:", for_numpy.argmax(1))


if __name__ == "__main__":
    main()
