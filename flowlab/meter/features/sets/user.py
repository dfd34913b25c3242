"""The user's own features: short functions of one flow, compiled by numba with bounds checks on."""

import inspect
import re
import threading
import traceback
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import xxhash

from flowlab.base import arrow
from flowlab.base.errors import FlowlabError
from flowlab.base.paths import StrPath
from flowlab.kernels.compiled import Array, kernel
from flowlab.meter.assemble.flows import FORWARD, FlowBatch
from flowlab.meter.assemble.storage import WorkSpace
from flowlab.meter.decode.records import wide
from flowlab.schema.columns import BORROWED_NAMES, COLUMN_NAMES
from flowlab.schema.settings import SECOND

_NAME = re.compile("[a-z][a-z0-9]*(_[a-z0-9]+)*")
_compiled: dict[str, tuple[Callable[..., None], type]] = {}  # by fingerprint
_compiling = threading.Lock()
# One for each array of a `Flow`. Integers are wide, so that the user's sums and differences do not wrap.
_spaces = [WorkSpace(np.dtype(kind)) for kind in ("f8", "i8", "?", "i8", "i8", "i8", "i8", "i8")]


class Flow(NamedTuple):
    """What a feature is given. The arrays are read-only, in time order, and have at least one packet."""

    time: Array  # seconds since the first packet
    length: Array  # of the payload
    is_forward: Array
    flags: Array  # TCP's: FIN is 1, SYN 2, RST 4, PSH 8, ACK 16, URG 32, ECE 64 and CWR 128
    header: Array  # length of the transport header
    window: Array  # TCP's, unscaled; for ICMP, 256 * type + code
    protocol: int
    src_port: int
    dst_port: int
    ip_length: Array  # with the IP header
    ttl: Array  # or IPv6's hop limit


@dataclass(frozen=True)
class UserFeature:
    """A function that `flowlab.feature` has made a column of."""

    function: Callable[[Flow], float]

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def meaning(self) -> str:
        return " ".join((self.function.__doc__ or "").split())

    @property
    def fingerprint(self) -> str:
        return _fingerprint(self.function)

    def __str__(self) -> str:
        code = self.function.__code__
        return f"Feature '{self.name}' ({code.co_filename}, line {code.co_firstlineno})"


def feature(function: Callable[[Flow], float]) -> UserFeature:
    """Make a column, named after the function, of the number that it returns for each `Flow`."""
    function = getattr(function, "py_func", function)  # numba's decorator would leave bounds unchecked
    if not inspect.isfunction(function):
        raise FlowlabError(f"flowlab.feature takes a function, not {function!r}.")
    made = UserFeature(function)
    if not _NAME.fullmatch(made.name):
        raise FlowlabError(f"{made} cannot name a column. Use lower-case words joined by underscores.")
    if made.name in COLUMN_NAMES | BORROWED_NAMES:
        raise FlowlabError(f"{made} has the name of one of flowlab's columns. Rename it.")
    if function.__code__.co_argcount != 1:
        raise FlowlabError(f"{made} must take one argument, the flow.")
    return made


def load_features(path: StrPath) -> list[UserFeature]:
    """Run a Python file, and return the features that it defines. Name only a file that you trust."""
    if not Path(path).is_file():
        raise FlowlabError(f"{path} does not exist.")
    names: dict[str, Any] = {"__name__": "flowlab_user_features", "__file__": str(path)}
    try:
        exec(compile(Path(path).read_bytes(), path, "exec"), names)
    except FlowlabError:
        raise
    except Exception as error:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)
        ]
        place = f" in line {lines[-1]}" if lines else ""
        raise FlowlabError(f"{path} failed{place}: {type(error).__name__}: {error}") from error
    if features := [value for value in names.values() if isinstance(value, UserFeature)]:
        return features
    raise FlowlabError(f"{path} defines no feature. Put @flowlab.feature above a function.")


def checked(candidates: Iterable[object]) -> tuple[UserFeature, ...]:
    """Compiles them now, so that a fault shows before any capture is read."""
    features: dict[UserFeature, None] = {}
    for candidate in candidates:
        if not isinstance(candidate, UserFeature):
            raise FlowlabError(
                f"{candidate!r} is neither a set's name nor a function under @flowlab.feature."
            )
        features[candidate] = None
        _loop_of(candidate)
    for name, count in Counter(each.name for each in features).items():
        if count > 1:
            raise FlowlabError(f"Two features are called '{name}'. Rename one.")
    return tuple(features)


def measure(features: tuple[UserFeature, ...], batch: FlowBatch, headers: Array) -> dict[str, pa.Array]:
    arrays = _arrays(len(batch.packets))
    _unpack(batch, headers, arrays)
    packets, columns = _read_only(arrays), {}
    for each in features:
        loop, kind = _loop_of(each)
        values: Array = np.empty(len(batch.flows), kind)
        reached = np.zeros(1, np.int64)
        try:
            loop(batch.flows, packets, values, reached)
        except Exception as error:
            flow = batch.flows[reached[0]]
            raise FlowlabError(
                f"{each} failed on flow {flow['flow_id']}, of {flow['packets']:,} packet(s): "
                f"{type(error).__name__}: {error}. Make it handle such a flow."
            ) from error
        columns[each.name] = arrow.from_numpy(values, valid=np.isfinite(values))
    return columns


def _arrays(packets: int) -> tuple[Array, ...]:
    return tuple(space.take(packets) for space in _spaces)


def _read_only(arrays: tuple[Array, ...]) -> tuple[Array, ...]:
    for array in arrays:
        array.flags.writeable = False
    return arrays


@kernel
def _unpack(batch: FlowBatch, headers: Array, arrays: tuple[Array, ...]) -> None:
    time, length, is_forward, flags, header, window, ip_length, ttl = arrays
    for flow in batch.flows:
        for at in range(flow.first_packet, flow.first_packet + flow.packets):
            packet = batch.packets[at]
            time[at], is_forward[at] = (packet.time - flow.start_time) / SECOND, packet.side == FORWARD
            length[at], flags[at] = packet.length, packet.flags
            header[at], window[at] = packet.header, packet.window
            ip_length[at], ttl[at] = headers[at].ip_length, headers[at].ttl


def _loop_of(feature: UserFeature) -> tuple[Callable[..., None], type]:
    with _compiling:
        if (key := feature.fingerprint) not in _compiled:
            _compiled[key] = _compile(feature)
        return _compiled[key]


def _compile(feature: UserFeature) -> tuple[Callable[..., None], type]:
    """A loop over a batch's flows, and the type of its results."""
    import numba

    *arrays, ip_length, ttl = _read_only(_arrays(0))
    example = Flow._make([*arrays, 0, 0, 0, ip_length, ttl])
    function = _with_bounds_checks(feature.function, {})
    try:
        function.compile((numba.typeof(example),))
    except Exception as error:  # numba's own errors have no common class
        raise FlowlabError(
            f"{feature} does not compile: {_gist(error)} Keep to the Python and numpy that numba supports."
        ) from error
    result = function.nopython_signatures[0].return_type
    if not isinstance(result, numba.types.Integer | numba.types.Boolean | numba.types.Float):
        raise FlowlabError(f"{feature} returns {result}. Make it return one number, on every path.")

    @numba.njit(nogil=True)  # type: ignore[untyped-decorator]
    def loop(flows: Array, packets: tuple[Array, ...], values: Array, reached: Array) -> None:
        time, length, is_forward, flags, header, window, ip_length, ttl = packets
        for row in range(len(flows)):
            reached[0], flow = row, flows[row]
            own = slice(flow.first_packet, flow.first_packet + flow.packets)
            arrays = time[own], length[own], is_forward[own], flags[own], header[own], window[own]
            key = wide(flow.protocol), wide(flow.a_port), wide(flow.b_port)
            values[row] = function(Flow(*arrays, *key, ip_length[own], ttl[own]))

    return loop, np.float64 if isinstance(result, numba.types.Float) else np.int64


def _with_bounds_checks(function: Any, made: dict[Any, Any]) -> Any:
    """A copy for numba to compile, which calls such copies of the user's helpers."""
    import numba

    if function not in made:
        names = dict(function.__globals__)
        copy = FunctionType(function.__code__, names, None, function.__defaults__, function.__closure__)
        made[function] = numba.njit(boundscheck=True)(copy)
        for name in set(_names_in(function.__code__)) & set(names):
            if numba.extending.is_jitted(names[name]):
                names[name] = _with_bounds_checks(names[name].py_func, made)
            elif inspect.isfunction(names[name]) and names[name].__module__ == function.__module__:
                names[name] = _with_bounds_checks(names[name], made)
    return made[function]


def _gist(error: Exception) -> str:
    """numba's complaint, and the line that it points at, without its pages of candidates."""
    message = re.sub(r"\x1b\[\d*m", "", str(error))
    lines = [
        line.strip() for line in message.splitlines() if line.strip() and not line.startswith("Failed in")
    ]
    complaint = re.sub(r"Flow\(.*\)", "Flow", lines[0] if lines else type(error).__name__)
    place = re.search(r'File ".*", line (\d+)', message)
    return f"{f'line {place[1]}: ' if place else ''}{complaint.rstrip('.:')}."


def _fingerprint(function: Callable[..., Any]) -> str:
    """A hash of all that numba compiles into a function. It is the same wherever the file lies."""
    return xxhash.xxh3_128_hexdigest(ascii(list(_parts(function, (), set()))).encode())


def _parts(value: object, names: tuple[str, ...], seen: set[object]) -> Iterator[object]:
    """`names` are those that the code around the value uses, which may be attributes of a module."""
    value = getattr(value, "py_func", value)
    if isinstance(value, FunctionType | ModuleType):
        yield value.__name__
        if (value, names) not in seen:
            seen.add((value, names))
            yield from _named_by(value, names, seen)
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names, list(_parts(value.co_consts, (), seen))
    elif isinstance(value, tuple):
        yield [list(_parts(item, names, seen)) for item in value], getattr(value, "_fields", ())
    elif isinstance(value, np.ndarray):
        yield str(value.dtype), value.shape, xxhash.xxh3_128_hexdigest(value.tobytes())
    elif isinstance(value, frozenset):
        yield sorted(map(repr, value))
    else:
        yield repr(value).partition(" at 0x")[0]


def _named_by(
    owner: FunctionType | ModuleType, names: tuple[str, ...], seen: set[object]
) -> Iterator[object]:
    if isinstance(owner, ModuleType):
        if owner.__name__.partition(".")[0] not in ("numpy", "numba"):
            yield from _parts(tuple(vars(owner).get(name) for name in names), names, seen)
        return
    names = tuple(_names_in(owner.__code__))
    cells = tuple(cell.cell_contents for cell in owner.__closure__ or ())
    used = tuple(owner.__globals__.get(name) for name in names)
    yield from _parts((owner.__code__, owner.__defaults__, cells, used), names, seen)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
