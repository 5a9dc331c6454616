"""Keeps the package level with gpudibs.h, from which every expectation here is read."""

import ctypes
import inspect
import re
from pathlib import Path

import pytest

import gpudibs
from gpudibs import _native, _records
from support import PROJECT

HEADER = (PROJECT / "include" / "gpudibs.h").read_text()
CODE = re.sub(r"/\*.*?\*/", "", HEADER, flags=re.DOTALL)
SOURCES = "".join(p.read_text() for p in Path(gpudibs.__file__).parent.glob("*.py"))

FUNCTIONS = {
    name: (result, [] if parameters == "void" else parameters.split(","))
    for result, name, parameters in re.findall(
        r"^(\w[\w ]*[ *]+)gpudibs_(\w+)\(([^)]*)\);", CODE, re.MULTILINE
    )
}
# A Python lease takes attributes.
NEEDLESS = {"lease_set_user_data", "lease_user_data"}
OPERATIONS = [
    name
    for name in FUNCTIONS
    if name.startswith(("pool_", "lease_", "snapshot_", "diagnose"))
    and name not in NEEDLESS
]
RECORDS = dict(re.findall(r"typedef struct gpudibs_(\w+) \{(.*?)\}", CODE, re.DOTALL))
ALIASES = {new: old for old, new in re.findall(r"typedef (\w+) (\w+);", CODE)}
# Python shows the word, and hides the number beside it.
WORDS = ["state", "cause", "kind", "severity"]
RENAMED = {f"{w}_name": w for w in WORDS} | {w: f"_{w}_number" for w in WORDS}


def camel(name):
    return name.title().replace("_", "")


def defined(prefix):
    names = re.findall(rf'#define GPUDIBS_{prefix}_\w+ "(.*)"', CODE)
    return {name.replace("-", "_") for name in names}


def c_type(declaration):
    """The ctypes type of a declaration, with every pointer as c_void_p."""
    if "*" in declaration:
        return ctypes.c_void_p
    word = declaration.split()[0]
    word = ALIASES.get(word, word)
    name = word if word == "size_t" else word.removesuffix("_t")
    return None if word == "void" else getattr(ctypes, f"c_{name}")


def plain(kind):
    is_pointer = kind is ctypes.c_char_p or hasattr(kind, "contents")
    return ctypes.c_void_p if is_pointer else kind


def test_the_header_was_read_whole():
    assert set(FUNCTIONS) == set(re.findall(r"\bgpudibs_(\w+)\(", CODE))
    assert "pool_open" in OPERATIONS and "device" in RECORDS


def test_every_request_key_is_a_typed_keyword():
    assert set(gpudibs.Keys.__annotations__) == defined("KEY")


def test_every_option_is_a_keyword_of_pool():
    assert set(inspect.signature(gpudibs.Pool).parameters) == defined("OPTION")


def test_every_status_has_its_own_exception():
    status_name = _native._plain("status_name", ctypes.c_char_p, ctypes.c_int32)
    expected = {
        camel(name): int(number)
        for name, number in re.findall(r"#define GPUDIBS_(\w+) (\d+)", CODE)
        if status_name(int(number)) == name.encode()
    }
    assert (expected.pop("Ok"), expected.pop("Pending")) == (
        _native.OK,
        _native.PENDING,
    )
    exported = {name: getattr(gpudibs, name) for name in gpudibs.__all__}
    kinds = {n: k for n, k in exported.items() if k in gpudibs.Error.__subclasses__()}
    assert {n: kind.status for n, kind in kinds.items() if kind.status} == expected


@pytest.mark.parametrize("name", OPERATIONS)
def test_every_operation_is_used(name):
    assert re.search(rf"\bc\.{name}\b", SOURCES), f"nothing calls gpudibs_{name}"


@pytest.mark.parametrize("name", [name for name in FUNCTIONS if hasattr(_native, name)])
def test_prototypes_match(name):
    function = getattr(_native, name)
    if inspect.isfunction(function):
        function = inspect.getclosurevars(function).nonlocals["function"]
    result, parameters = FUNCTIONS[name]
    assert plain(function.restype) == c_type(result)
    assert list(map(plain, function.argtypes)) == list(map(c_type, parameters))


@pytest.mark.parametrize("name", RECORDS)
def test_records_match(name):
    record = getattr(_records, camel(name))
    members = RECORDS[name].split(";")[:-1]
    assert [plain(kind) for _, kind in record._struct._fields_] == list(
        map(c_type, members)
    )
    names = [re.search(r"\w+$", member)[0] for member in members]
    expected = [RENAMED.get(n, n) for n in names if not re.search(r"(^|_)count$", n)]
    assert list(record._fields) == expected


def test_the_version_is_the_headers():
    assert f'#define GPUDIBS_VERSION "{gpudibs.__version__}"' in CODE
