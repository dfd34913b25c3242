"""Paths as the public functions accept them, and what their names say."""

import os
from collections.abc import Iterable
from pathlib import Path

StrPath = str | os.PathLike[str]
Paths = StrPath | Iterable[StrPath]

PARQUET_ENDINGS = (".parquet", ".pq")
PACKED_ENDINGS = (".gz", ".bz2", ".xz", ".zst", ".lz4")
FOREIGN_ENDINGS = (  # of files that no table is written as
    *(".7z", ".arff", ".arrow", ".feather", ".h5", ".json", ".jsonl", ".npy", ".npz"),
    *(".pcap", ".pcapng", ".pkl", ".tar", ".tgz", ".xls", ".xlsx", ".yaml", ".zip"),
)


def path_list(paths: Paths) -> list[Path]:
    """One path or several, as a list."""
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]


def is_stdout(out: object) -> bool:
    return str(out) == "-"


def is_parquet(out: StrPath) -> bool:
    return Path(out).suffix.lower() in PARQUET_ENDINGS


def names_a_file(out: StrPath) -> bool:
    """Whether someone who gave this --out expects one file, and not a folder."""
    endings = (".csv", ".tsv", ".txt", *PARQUET_ENDINGS, *PACKED_ENDINGS, *FOREIGN_ENDINGS)
    return is_stdout(out) or Path(out).suffix.lower() in endings
