"""One JSON object on each line, as Zeek, Suricata and `flowlab watch` write. Nested keys become columns."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import TypeAlias

import duckdb
import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from flowlab.base.database import block_database, literal
from flowlab.base.errors import FlowlabError
from flowlab.tables import cells
from flowlab.tables.cells import SAMPLE_ROWS, BadRow, Cells, Request, decoded
from flowlab.tables.files import MemoryTable, TableFile

_Keys: TypeAlias = tuple[str, ...]  # from the record down to a value
_NUMBERS = {"BIGINT", "UBIGINT", "HUGEINT", "DOUBLE"}
_OURS = "flowlab"  # the object in which `watch` gives a flow's own columns
_IDENTITY = ("flow_id", "start_time")  # runs that keep no state use the same ids


class JsonReader:
    """A record leaves out the keys that it has no value for, so opening reads the whole file."""

    first_row, delimiter = 1, ""

    def __init__(self, file: TableFile, *, only_flows: bool) -> None:
        self.file: TableFile | MemoryTable = file
        self._file = file
        self._is_wanted = "coalesce(line ->> 'event_type', 'flow') = 'flow'" if only_flows else "true"
        types = self._types()
        ours = [keys for keys in types if only_flows and keys[0] == _OURS]
        self._keys = ours or list(types)
        self._kinds = [types[keys] for keys in self._keys]
        self.header = [".".join(keys[1:] if ours else keys) for keys in self._keys]
        self._has_types = only_flows
        self._may_repeat = {(_OURS, name) for name in _IDENTITY} <= set(ours)
        if not types:
            raise FlowlabError(f"{file} holds no {'flow ' * only_flows}records, each an object on one line.")

    def sample(self, position: int) -> list[str]:
        return self._sample[position]

    def is_numeric(self, position: int) -> bool | None:
        kinds = self._kinds[position]
        return True if kinds and kinds <= _NUMBERS else None

    def tasks(self, request: Request) -> Iterator[Callable[[], Cells]]:
        positions, repeats = list(request.positions), self._repeats
        return (
            partial(self._cells, block, positions, repeats.get(number, ()))
            for number, block in enumerate(self._blocks())
        )

    def _blocks(self) -> Iterator[bytes]:
        with self._file.open() as stream:
            while block := stream.read(cells.BLOCK_BYTES) + stream.readline():
                yield block

    def _types(self) -> dict[_Keys, set[str]]:
        types: dict[_Keys, set[str]] = {}
        row = 1
        for block in self._blocks():
            try:
                found = self._query(block, "json_group_structure(line::JSON)")[0][0].as_py()
            except BadRow as bad:
                raise bad.at(self.file, row + bad.index) from None
            for keys, kind in _leaves(json.loads(found or "null")):
                types.setdefault(keys, set()).update({kind} - {"NULL"})
            row += block.count(b"\n")
        return {keys: kinds for keys, kinds in types.items() if keys}

    @cached_property
    def _repeats(self) -> dict[int, ArrayLike]:
        """By block, the lines of flows that `watch` wrote again after a restart. The last record counts."""
        if not self._may_repeat:
            return {}
        paths = ", ".join(literal(_pointer((_OURS, name))) for name in _IDENTITY)
        selection = f"place, hash(json_extract_string(line, ['/host', {paths}])) AS flow"
        found = [self._query(block, selection) for block in self._blocks()]
        flows = np.concatenate([each["flow"].to_numpy() for each in found])
        is_repeated = np.ones(len(flows), np.bool_)
        is_repeated[len(flows) - 1 - np.unique(flows[::-1], return_index=True)[1]] = False
        by_block = np.split(is_repeated, np.cumsum([*map(len, found)]))
        return {number: each["place"].to_numpy()[by_block[number]] for number, each in enumerate(found)}

    @cached_property
    def _sample(self) -> list[list[str]]:
        blocks = (self._cells(block, list(range(len(self.header)))) for block in self._blocks())
        columns = next(each for each in blocks if len(each.rows)).columns.values()
        return [each[:SAMPLE_ROWS].cast(pa.string()).fill_null("").to_pylist() for each in columns]

    def _cells(self, block: bytes, positions: list[int], repeats: ArrayLike = ()) -> Cells:
        import pyarrow.compute as pc

        paths = ", ".join(literal(_pointer(self._keys[each])) for each in positions) or "'/'"
        found = self._query(block, f"place, json_extract_string(line, [{paths}]) AS cells")
        records = len(found)
        found = found.filter(~np.isin(found["place"].to_numpy(), repeats))
        columns = {each: pc.list_element(found["cells"], number) for number, each in enumerate(positions)}
        for each, column in columns.items():
            is_truth = self._has_types and self._kinds[each] == {"BOOLEAN"}
            columns[each] = column.cast(pa.bool_()) if is_truth else column.fill_null("")
        lines = block.removesuffix(b"\n").split(b"\n")
        blank = sum(not line.strip() for line in lines)
        skipped = Counter({"blank": blank, "other event": len(lines) - blank - records})
        skipped["repeated"] = records - len(found)
        return Cells(columns, found["place"].to_numpy(), +skipped)

    def _query(self, block: bytes, selection: str) -> pa.Table:
        lines = decoded(block).removeprefix("\ufeff").split("\n")
        places = [place for place, line in enumerate(lines) if line.strip()]
        records = {
            "place": pa.array(places, pa.int64()),
            "line": pa.array([lines[place] for place in places], pa.string()),
        }
        with block_database() as db:
            db.register("records", pa.table(records))
            try:
                return db.sql(f"SELECT {selection} FROM records WHERE {self._is_wanted}").to_arrow_table()
            except (duckdb.InvalidInputException, duckdb.ConversionException):
                [(place,)] = db.sql("SELECT min(place) FROM records WHERE NOT json_valid(line)").fetchall()
                raise BadRow(place or 0, "it is not one whole JSON record. Repair or remove it.") from None


def _leaves(structure: object, keys: _Keys = ()) -> Iterator[tuple[_Keys, str]]:
    if isinstance(structure, dict):
        for key, inner in structure.items():
            yield from _leaves(inner, (*keys, key))
    else:
        yield keys, structure if isinstance(structure, str) else "LIST"


def _pointer(keys: _Keys) -> str:
    """As RFC 6901 has it."""
    return "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in keys)
