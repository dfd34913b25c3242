"""The table files behind the paths that a user gives: plain, in folders, in zip archives or gzipped."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import IO, TYPE_CHECKING, cast

from flowlab.base.errors import FlowlabError
from flowlab.base.inventory import INVENTORY

if TYPE_CHECKING:
    import pyarrow as pa

CHANGES = "changes.csv"  # in the report of an audit or a diff
_REPORTS = ("audit.json", "diff.json")

# Of Zeek's logs, only conn holds flows.
_TABLE_NAME = re.compile(
    r"(.*\.(csv|tsv|parquet|binetflow)|conn\.(.*\.)?log(\.labeled)?|eve\b.*\.json)(\.gz)?", re.I
)
_WORKBOOKS = (".xlsx", ".xlsm")
_OTHER_WORKBOOKS = (".xlsb", ".xls", ".ods", ".numbers")
_DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile, NotImplementedError)


@dataclass(frozen=True)
class TableFile:
    path: Path
    member: str | None = None  # its name inside the zip archive at `path`

    def __str__(self) -> str:
        return f"{self.path}/{self.member}" if self.member else str(self.path)

    @property
    def name(self) -> str:
        return PurePosixPath(self.member).name if self.member else self.path.name

    @property
    def is_gzipped(self) -> bool:
        return self.name.lower().endswith(".gz")

    @property
    def is_workbook(self) -> bool:
        return self.name.lower().endswith(_WORKBOOKS)

    def open(self) -> AbstractContextManager[IO[bytes]]:
        """The file's bytes, unpacked. A workbook gives its sheet as CSV."""
        refuse_workbook(self)
        return io.BytesIO(self._sheet) if self.is_workbook else self._unpacked()

    @cached_property
    def _sheet(self) -> bytes:
        from flowlab.tables.workbooks import sheet_as_csv

        with self._unpacked() as stream:
            return sheet_as_csv(io.BytesIO(stream.read()), str(self))

    @contextmanager
    def _unpacked(self) -> Iterator[IO[bytes]]:
        with _unpacking(self), ExitStack() as stack:
            stream: IO[bytes] = stack.enter_context(self.path.open("rb"))
            if self.member:
                stream = stack.enter_context(stack.enter_context(zipfile.ZipFile(stream)).open(self.member))
            if self.is_gzipped:
                stream = cast(IO[bytes], stack.enter_context(gzip.open(stream)))
            yield stream


@dataclass(frozen=True, eq=False)
class MemoryTable:
    """A table that a program hands over, in place of a file."""

    table: "pa.Table"
    name: str = "the table"

    def __str__(self) -> str:
        return self.name


def table_files(paths: list[Path]) -> list[TableFile]:
    """In the order given, and by name within a folder or an archive."""
    files = [file for path in paths for file in _files_at(path)]
    _refuse_repeats(files)
    return files


def refuse_workbook(file: TableFile | Path) -> None:
    if file.name.lower().endswith(_OTHER_WORKBOOKS):
        raise FlowlabError(f"{file} is a kind of workbook that is not read. Save it as .xlsx or 'CSV UTF-8'.")


def _files_at(path: Path) -> list[TableFile]:
    if path.is_dir():
        inside = [each for each in sorted(path.rglob("*")) if _is_visible(each.relative_to(path).parts)]
        found = [file for each in _outside_reports(inside) for file in _unpacked(each)]
    elif not path.is_file():
        raise FlowlabError(f"{path} {'is not an ordinary file' if path.exists() else 'does not exist'}.")
    elif _is_zip(path):
        found = _unpacked(path)
    else:
        return [TableFile(path)]
    if tables := [file for file in found if _TABLE_NAME.fullmatch(file.name)]:
        return tables
    # A workbook beside other tables is most often their description.
    if workbooks := [file for file in found if file.name.lower().endswith(_WORKBOOKS + _OTHER_WORKBOOKS)]:
        return workbooks
    raise FlowlabError(
        f"{path} holds no flow tables (.csv, .tsv, .xlsx, .parquet, .binetflow, conn.log or eve.json) and no "
        "captures. Name a file that is called otherwise itself."
    )


def _unpacked(path: Path) -> list[TableFile]:
    if not _is_zip(path):
        return [TableFile(path)]
    with _unpacking(path), zipfile.ZipFile(path) as archive:
        if any(member.flag_bits & 1 for member in archive.infolist()):
            raise FlowlabError(f"{path} needs a password. Unpack it first.")
        names = sorted(archive.namelist())
    return [TableFile(path, name) for name in names if _is_visible(PurePosixPath(name).parts)]


def _refuse_repeats(files: list[TableFile]) -> None:
    """A download often lies beside its unpacked copy, and reading both would double every flow."""
    by_place: dict[tuple[Path, str | None], TableFile] = {}
    by_name: dict[str, TableFile] = {}
    for file in files:
        namesake = by_name.setdefault(file.name.removesuffix(".gz"), file)
        packed_otherwise = (namesake.is_gzipped, not namesake.member) != (file.is_gzipped, not file.member)
        twin = namesake if packed_otherwise else by_place.setdefault((file.path.resolve(), file.member), file)
        if twin is not file:
            raise FlowlabError(f"{twin} and {file} look like one table given twice. Name only one of them.")


@contextmanager
def _unpacking(file: TableFile | Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise FlowlabError(f"{file} cannot be unpacked ({error}). Download or pack it again.") from error


def _outside_reports(paths: list[Path]) -> list[Path]:
    """The files among them. A report that was written beside its source must not join it on the next run."""
    reports = {each.parent for each in paths if each.name in _REPORTS and each.with_name(INVENTORY).exists()}
    return [each for each in paths if each.is_file() and reports.isdisjoint(each.parents)]


def _is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip"


def _is_visible(parts: tuple[str, ...]) -> bool:
    return not any(part.startswith((".", "__MACOSX", "~$")) for part in parts)
