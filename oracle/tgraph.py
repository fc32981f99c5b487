"""libtgraph through ctypes, with every declaration read from the public headers.

`Graph().conv(x, w, None, {"stride": [2]})` calls tg_conv. A tensor is its address, and arguments
convert by their C types: a list gives tg_ints or an array, a dict a struct, and a torch dtype or
a name such as "keep_axes" an enum. A list of tensors or structs that C may write is updated.
"""

import ctypes
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

import torch

ROOT = Path(__file__).resolve().parent.parent
MAX_RANK = 16
ALL_AXES = [2**63 - 1]

# In the order of tg_dtype.
DTYPES = [
    *(torch.float32, torch.float64, torch.float16, torch.bfloat16, torch.bool),
    *(torch.int8, torch.int16, torch.int32, torch.int64),
    *(torch.uint8, torch.uint16, torch.uint32, torch.uint64, torch.complex64, torch.complex128),
]

Handle = int

LIBRARY = ctypes.CDLL(str(ROOT / "build/src/libtgraph.so"))
TYPES: dict[str, Any] = {
    "void": None,
    "bool": ctypes.c_bool,
    "char": ctypes.c_char,
    "int": ctypes.c_int,
    "double": ctypes.c_double,
    "float": ctypes.c_float,
    "size_t": ctypes.c_size_t,
    "int64_t": ctypes.c_int64,
    "uint64_t": ctypes.c_uint64,
}
ENUMS: dict[str, int] = {}
HEADER_OF: dict[str, str] = {}  # for each function, without its "tg_"
TAKES_GRAPH: set[str] = set()
CALLED: set[str] = set()


def declared(text: str) -> tuple[str, Any]:
    """The name and type in a declaration such as `const tg_shape *shapes`."""
    if pointer := re.search(r"\(\*(\w+)\)", text):
        return pointer[1], ctypes.c_void_p
    base, name, *length = re.findall(r"\w+", re.sub(r"\b(const|struct)\b", "", text))
    kind: Any = TYPES.get(base)
    stars = text.count("*")
    if stars and (kind is None or kind is ctypes.c_char):
        kind, stars = ctypes.c_char_p if kind else ctypes.c_void_p, stars - 1
    elif stars and hasattr(kind, "_restype_"):
        stars -= 1
    for _ in range(stars):
        kind = ctypes.POINTER(kind)
    if length:
        kind = kind * (MAX_RANK if length[0] == "TG_MAX_RANK" else int(length[0]))
    return name, kind


def signature(head: str, parameters: str) -> tuple[str, Any, list[Any]]:
    listed = [] if parameters == "void" else parameters.split(",")
    return *declared(head), [declared(parameter)[1] for parameter in listed]


def fields_of(body: str) -> list[tuple[str, Any]]:
    fields = []
    for line in filter(str.strip, body.split(";")):
        first, *others = [line] if "(" in line else line.split(",")
        base = re.findall(r"\w+", first.replace("const ", ""))[0]
        fields += [declared(first), *(declared(f"{base} {other}") for other in others)]
    return fields


def define_type(text: str) -> None:
    if found := re.fullmatch(r"enum \{(.*)\} (\w+)", text):
        TYPES[found[2]] = ctypes.c_int
        value = -1
        for name, given in re.findall(r"TG_(\w+)(?: = (-?\d+))?", found[1]):
            ENUMS[name.lower()] = value = int(given) if given else value + 1
    elif found := re.fullmatch(r"struct (?:\w+ )?\{(.*)\} (\w+)", text):
        TYPES[found[2]] = type(found[2], (ctypes.Structure,), {"_fields_": fields_of(found[1])})
    elif found := re.fullmatch(r"([^(]*)\(([^()]*)\)", text):
        name, result, parameters = signature(found[1], found[2])
        TYPES[name] = ctypes.CFUNCTYPE(result, *parameters)
    else:
        name, kind = declared(text)
        TYPES[name] = kind


def read_header(name: str, seen: set[str]) -> None:
    seen.add(name)
    text = (ROOT / "include/tgraph" / name).read_text()
    for included in re.findall(r'#include "tgraph/(.*)"', text):
        if included not in seen:
            read_header(included, seen)
    text = " ".join(re.sub(r"/\*(?s:.*?)\*/|#.*|TG_NODISCARD", "", text).split())
    for definition in re.findall(r"typedef ([^;{]*(?:\{[^}]*\}[^;]*)?);", text):
        define_type(definition)
    for head, parameters in re.findall(r"TG_API ([^(;]*)\(([^;]*)\);", text):
        symbol, result, kinds = signature(head, parameters)
        if function := getattr(LIBRARY, symbol, None):
            function.restype, function.argtypes = result, kinds
        HEADER_OF[symbol.removeprefix("tg_")] = name
        if re.match(r"(const )?tg_graph \*", parameters):
            TAKES_GRAPH.add(symbol.removeprefix("tg_"))


read_header("tgraph.h", set())


def enumerator(name: str) -> int:
    """The value of TG_NAME, or else of the only enumerator that ends in _NAME."""
    (full,) = [name] if name in ENUMS else [known for known in ENUMS if known.endswith(f"_{name}")]
    return ENUMS[full]


def to_c(kind: Any, value: Any) -> Any:
    if isinstance(value, torch.dtype):
        return DTYPES.index(value)
    if isinstance(value, str):
        return value.encode() if kind is ctypes.c_char_p else enumerator(value)
    if hasattr(kind, "_restype_"):
        return kind(value) if value else kind()
    if not isinstance(value, list | tuple | dict):
        return value
    if kind is TYPES["tg_ints"]:
        return kind(len(value), tuple(value))
    if issubclass(kind, ctypes.Structure):
        assert isinstance(value, dict)
        kinds = {field[0]: field[1] for field in kind._fields_}
        return kind(**{name: to_c(kinds[name], item) for name, item in value.items()})
    items = [value] if isinstance(value, dict) else value
    array = kind if issubclass(kind, ctypes.Array) else kind._type_ * len(items)
    return array(*(to_c(kind._type_, item) for item in items))


def copy_back(value: Any, converted: Any) -> None:
    if isinstance(value, dict) and not isinstance(converted, ctypes.Structure):
        converted = converted[0]
    if isinstance(value, dict):
        for name, item in value.items():
            if item is None:
                value[name] = getattr(converted, name)
            copy_back(item, getattr(converted, name))
    elif isinstance(value, list) and hasattr(converted, "__getitem__"):
        for i, item in enumerate(value):
            if isinstance(item, dict):
                copy_back(item, converted[i])
            elif converted._type_ is ctypes.c_void_p:
                value[i] = converted[i]


class TgraphError(Exception):
    """Its arguments are the message and the tg_status."""


class Graph:
    """A tg_graph, with the calls of the API as methods that raise its errors."""

    def __init__(self, **options: Any) -> None:
        self.address = LIBRARY.tg_graph_new(TYPES["tg_graph_options"](**options))
        self.kept: list[Any] = []  # callbacks and memory that C may still use

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        LIBRARY.tg_graph_free(self.address)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        function = getattr(LIBRARY, f"tg_{name}")

        def call(*arguments: Any) -> Any:
            CALLED.add(name)
            given = (self.address, *arguments) if name in TAKES_GRAPH else arguments
            converted = [to_c(*pair) for pair in zip(function.argtypes, given, strict=True)]
            self.kept.append(converted)
            result = function(*converted)
            if status := LIBRARY.tg_graph_status(self.address):
                message = LIBRARY.tg_graph_error(self.address).decode()
                LIBRARY.tg_graph_clear_error(self.address)
                raise TgraphError(message, status)
            for pair in zip(given, converted, strict=True):
                copy_back(*pair)
            return result.at[: result.count] if isinstance(result, TYPES["tg_ints"]) else result

        return call

    def tensor(self, x: torch.Tensor, constant: bool = False) -> Handle:
        """A copy of `x`, as data or as a constant."""
        x = x.detach().resolve_conj().contiguous()
        make = self.constant if constant else self.from_data
        return int(make(x.dtype, x.shape, x.data_ptr()))

    def value(self, x: Handle) -> torch.Tensor:
        result = torch.empty(self.shape_of(x), dtype=DTYPES[self.dtype_of(x)])
        self.read(x, result.data_ptr(), result.nbytes)
        return result


def buffers_of(tensors: Sequence[torch.Tensor]) -> Any:
    listed = [{"data": x.data_ptr(), "dtype": x.dtype, "shape": x.shape} for x in tensors]
    return to_c(ctypes.POINTER(TYPES["tg_buffer"]), listed)


class Program:
    """The named outputs of a graph, compiled and bound to `inputs` and to its own `outputs`."""

    def __init__(self, graph: Graph, inputs: Sequence[torch.Tensor], threads: int = 0) -> None:
        self.address = graph.compile({"threads": threads})
        self.error = TYPES["tg_error"]()
        self.inputs = [x.detach().contiguous() for x in inputs]
        given = buffers_of(self.inputs)
        made = (TYPES["tg_buffer"] * graph.graph_output_count())()
        self.check(LIBRARY.tg_program_infer(self.address, given, made, None, self.error))
        self.outputs = [
            torch.empty(y.shape.at[: y.shape.count], dtype=DTYPES[y.dtype]) for y in made
        ]
        self.arguments = (self.address, given, buffers_of(self.outputs), ctypes.byref(self.error))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        LIBRARY.tg_program_free(self.address)

    def check(self, status: int) -> None:
        if status:
            raise TgraphError(self.error.message.decode(), status)

    def run(self) -> list[torch.Tensor]:
        self.check(LIBRARY.tg_program_run(*self.arguments))
        return self.outputs
