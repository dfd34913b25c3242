"""What numba compiles, in a form that runs without it. Importing numba would double the time to start.

This leans on numba's internals, which is why pyproject.toml holds numba to one minor version.
"""

import ctypes
import functools
import sys
from collections.abc import Callable
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import Any, NamedTuple

# As CPython calls a function written in C: with itself, a tuple of arguments, and keywords.
Entry = Callable[[None, tuple[Any, ...], None], Any]
_ENTRY = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)

_linked: list[object] = []  # the code lasts as long as these do


class MachineCode(NamedTuple):
    object_file: bytes
    entry: str  # the symbol of numba's wrapper, which unpacks the arguments and releases the GIL
    environment: str  # the symbol through which the wrapper finds its Python constants


def compile_for(function: Callable[..., Any], arguments: tuple[Any, ...], **options: Any) -> MachineCode:
    import numba

    dispatcher = numba.njit(**options)(function)
    dispatcher.compile(tuple(map(numba.typeof, arguments)))
    (result,) = dispatcher.overloads.values()
    names = result.fndesc
    return MachineCode(result.library._get_compiled_object(), names.llvm_cpython_wrapper_name, names.env_name)


def link(code: MachineCode) -> Entry:
    from llvmlite import binding as llvm

    _provide_symbols()
    machine = llvm.Target.from_default_triple().create_target_machine(jit=True)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code.object_file))
    engine.finalize_object()
    environment = _numba_extension("numba._dynfunc").Environment({})
    ctypes.c_void_p.from_address(engine.get_global_value_address(code.environment)).value = id(environment)
    _linked.append((engine, environment))
    return _ENTRY(engine.get_function_address(code.entry))


@functools.cache
def _provide_symbols() -> None:
    """numba's helpers in C. The rest, Python's own functions and libc, is already in the process."""
    from llvmlite import binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    for name, address in _numba_extension("numba._helperlib").c_helpers.items():
        llvm.add_symbol(f"numba_{name}", address)


@functools.cache
def numba_folder() -> str:
    package = find_spec("numba")
    assert package and package.submodule_search_locations
    return package.submodule_search_locations[0]


def _numba_extension(name: str) -> Any:
    """Imports it without the package around it."""
    if name not in sys.modules:
        spec = PathFinder.find_spec(name, [numba_folder()])
        assert spec
        sys.modules[name] = module_from_spec(spec)
    return sys.modules[name]
