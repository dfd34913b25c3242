"""Building as a user does, and comparing rows."""

import bz2
import gzip
import lzma
import math
from itertools import count
from typing import NamedTuple

import lz4.frame
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import flowlab
from fixtures.files import pcap
from tests.support import ROOT

WEEK = ROOT / "fixtures" / "week"
PLACE = ("flow_id", "connection_id", "capture")  # the columns that say where in the files a flow was
COMPRESSORS = {
    "gzip": gzip.compress,
    "zstd": lambda content: pa.compress(content, "zstd", asbytes=True),
    "bzip2": bz2.compress,
    "xz": lambda content: lzma.compress(content, preset=0),
    "lz4": lz4.frame.compress,
}


class Built(NamedTuple):
    manifest: dict
    rows: list[dict]

    @property
    def skipped(self):
        return sum(self.manifest["packets"]["skipped"].values())

    @property
    def notes(self):
        return {name: number for name, number in self.manifest["notes"].items() if number}


class Lab:
    """A folder in which a test saves captures and builds them."""

    def __init__(self, folder):
        self.folder, self.numbers = folder, count()

    def save(self, content, name=None):
        """`content` is a file's bytes, or frames for a nanosecond pcap."""
        path = self.folder / (name or f"capture{next(self.numbers)}.pcap")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else pcap(content, nano=True))
        return path

    def rows(self, *contents, **settings):
        return flows_of([self.save(content) for content in contents], **settings)

    def build(self, *contents, **settings):
        return self.build_files([self.save(content) for content in contents], **settings)

    def build_files(self, paths=(), *, rules="none", **settings):
        """Also checks what must hold of every dataset."""
        out = self.folder / f"dataset{next(self.numbers)}"
        manifest = flowlab.build(list(paths), out=out, rules=rules, **settings)
        built = Built(manifest, rows_in(pq.read_table(out / "flows")))
        packets = manifest["packets"]
        assert packets["read"] == packets["in_flows"] + built.skipped
        assert packets["in_flows"] == sum(row["pkt_count"] for row in built.rows)
        assert manifest["flows"] == len(built.rows) == len({row["flow_id"] for row in built.rows})
        numbers = (value for row in built.rows for value in row.values() if isinstance(value, int | float))
        assert all(0 <= value < math.inf for value in numbers)
        return built


def flows_of(paths, **settings):
    batches = list(flowlab.flows(paths, **settings))
    return rows_in(pa.Table.from_batches(batches)) if batches else []


def rows_in(table):
    """Rows in order of flow_id, with times as whole nanoseconds."""
    for name in ("start_time", "end_time"):
        table = table.set_column(table.column_names.index(name), name, table[name].cast("int64"))
    return sorted(table.to_pylist(), key=lambda row: row["flow_id"])


def without(rows, columns=PLACE):
    """The rows less these columns, in an order that does not depend on them."""
    order = ("start_time", "src_ip", "src_port", "dst_ip", "dst_port", "protocol", "end_time", "pkt_count")
    ordered = sorted(rows, key=lambda row: [row[name] for name in order])
    return [{name: value for name, value in row.items() if name not in columns} for row in ordered]


def column(rows, name):
    return [row[name] for row in rows]


def assert_agree(rows, wanted):
    """Every wanted column is equal: exactly, or to rounding where it is a real number."""
    assert column(rows, "flow_id") == column(wanted, "flow_id")
    for row, expected in zip(rows, wanted, strict=True):
        wrong = {name: (row[name], value) for name, value in expected.items() if not _equal(row[name], value)}
        assert not wrong, f"flow {row['flow_id']} has (found, wanted) {wrong}"


def _equal(found, wanted):
    if isinstance(wanted, float):
        return math.isclose(found, wanted, rel_tol=1e-9, abs_tol=1e-12)
    return found == wanted


def limited(name, limit):
    """Options for `run_flowlab` that lower one of the process's resource limits."""
    resource = pytest.importorskip("resource")
    return {"preexec_fn": lambda: resource.setrlimit(getattr(resource, f"RLIMIT_{name}"), (limit, limit))}
