"""A label for each packet, by its number or in its comment, as rows of truth."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from flowlab.base.errors import FlowlabError
from flowlab.base.progress import log
from flowlab.kernels.compiled import Array
from flowlab.labels.language.values import parse_name
from flowlab.labels.rows.index import Tuples
from flowlab.labels.rows.table import TupleTable
from flowlab.meter.capture.comments import packet_comments
from flowlab.meter.capture.files import CaptureFile
from flowlab.meter.capture.survey import read_through
from flowlab.meter.decode.stream import decoded_packets
from flowlab.schema.classes import is_benign
from flowlab.tables.sheets import Sheet, sheet_batches
from flowlab.truth.rows import RowBatch, integers, table_of

# As `flowlab extract` writes them, and as pcapML does.
_OUR_COMMENT = re.compile(r"(?P<label>.+?)(?P<attempted>; attempted)?(; rule .*)?; flow \d+", re.DOTALL)
_PCAPML_COMMENT = re.compile(r"\d+,(?P<label>[^,]+)(,.*)?", re.DOTALL)


class _FrameLabels(NamedTuple):
    texts: dict[str, int]  # the code of each label; the empty one has 0
    codes: Array  # by frame

    @classmethod
    def of(cls, file: CaptureFile) -> "_FrameLabels":
        if file.size is None:
            raise FlowlabError("Labels of packets need the capture twice, so not from a pipe. Save it first.")
        return cls({"": 0}, np.zeros(read_through(file).frames, np.int32))

    def code_of(self, label: str) -> int:
        return self.texts.setdefault(parse_name(label), len(self.texts))


def read_numbered(path: Path, captures: Sequence[CaptureFile]) -> TupleTable:
    """One column has a label for every packet. With two, the first is the packet's number."""
    if len(captures) > 1:
        raise FlowlabError(
            f"{path} labels the packets of one capture, and {len(captures)} are given. Build each alone."
        )
    if not captures:
        raise FlowlabError(
            f"{path} labels packets, so it needs their capture. Put the capture beside it, if the flows are "
            f"a dataset of that capture alone. Otherwise run 'flowlab build CAPTURE --rules {path.name}'."
        )
    labels, numbers, codes, rows = _FrameLabels.of(captures[0]), [], [], []
    like_header = 1
    for sheet in sheet_batches(path):
        *numbering, name = sheet.columns
        like_header += sheet.skipped["repeated header"]
        its_codes, places = sheet.parsed(name, labels.code_of)
        codes.append(np.array(its_codes, np.int32)[places])
        numbers += [_numbers(sheet, title) for title in numbering]
        rows.append(sheet.rows)
    listed, count = np.concatenate(codes), len(labels.codes)
    places = np.concatenate(rows) - 1
    fills_capture = len(listed) + like_header == count > places.max(initial=0)
    if not numbers and fills_capture and (like_header > 1 or is_benign(name)):
        # The first packet's label was taken for a header, and its repeats were passed over.
        whole = np.full(count, labels.code_of(sheet.header[0]))
        whole[places] = listed
        listed = whole
    frames = np.concatenate(numbers) if numbers else np.arange(len(listed))
    frames -= frames.min(initial=1) > 0  # from 1 as in Wireshark, unless there is a packet 0
    if frames.max(initial=-1) >= count or (not numbers and len(listed) != count):
        raise FlowlabError(
            f"{path} has labels for {frames.max(initial=-1) + 1:,} packets, and {captures[0].name} "
            f"has {count:,}. Give the capture that the labels were made for. (A table of one or two columns "
            "is read as labels of packets, unless one is headed ip.)"
        )
    labels.codes[frames] = listed
    if (differs := labels.codes[frames] != listed).any():
        row = places[differs.argmax()] + 1
        raise FlowlabError(f"{path}, row {row}: a later row gives this packet another label. Remove one.")
    if unlisted := count - np.count_nonzero(labels.codes):
        log.warning(f"{path.name} has no label for {unlisted:,} of the {count:,} packets.")
    return replace(table_of(path, _runs(captures[0], labels)), by_overlap=True)


def read_comments(path: Path, captures: Sequence[CaptureFile]) -> TupleTable:
    batches = (batch for file in captures for batch in _runs(file, _commented(file)))
    table = replace(table_of(path, batches), by_overlap=True)
    if not any(kind.label for kind in table.kinds):
        raise FlowlabError(
            f"No packet of {path} has a label in its comment, as pcapML ('12,Scan') or "
            "'flowlab extract' writes it."
        )
    return table


def _commented(file: CaptureFile) -> _FrameLabels:
    labels, others = _FrameLabels.of(file), 0
    for frames, texts in packet_comments(file):
        try:
            codes = {text: labels.code_of(_label_in(text)) for text in dict.fromkeys(texts)}
        except ValueError as error:
            raise FlowlabError(f"{file.path}, in a packet's comment: {error}") from error
        labels.codes[frames] = [codes[text] for text in texts]
        others += len(texts) - int(np.count_nonzero(labels.codes[frames]))
    if others:
        log.warning(f"{others:,} of the comments in {file.name} hold no label.")
    return labels


def _label_in(comment: str) -> str:
    if ours := _OUR_COMMENT.fullmatch(comment):
        return ours["label"] + (" - Attempted" if ours["attempted"] and ours["label"] != "BENIGN" else "")
    return found["label"] if (found := _PCAPML_COMMENT.fullmatch(comment.strip())) else ""


def _numbers(sheet: Sheet, column: str) -> Array:
    def number(text: str) -> int:
        if not (text.isdecimal() and len(text) < 18):
            raise ValueError(
                f"{text!r} is not a packet's number. A table of two columns is read as packet numbers and "
                "labels; head a list of attackers ip,label, and a log attacker,victim,start,end,attack."
            )
        return int(text)

    return integers(sheet, column, number)


def _runs(file: CaptureFile, labels: _FrameLabels) -> Iterator[RowBatch]:
    """A row for each run of one conversation's packets with one label. Its number is its first packet's."""
    texts = [text or None for text in labels.texts]
    for keys, records in decoded_packets(file):
        if not len(keys):
            continue
        a, b = (np.column_stack([keys[f"{end}_high"], keys[f"{end}_low"]]).view(np.uint64) for end in "ab")
        tuples = Tuples.of(a, b, keys["a_port"], keys["b_port"], keys["protocol"])
        order = np.lexsort((records["time"], *a.T, *b.T, *tuples[2:]))
        tuples, records = tuples.take(order), records[order]
        codes = labels.codes[records["position"]]
        continues = tuples.take(slice(1, None)).equals(tuples.take(slice(-1))) & (codes[1:] == codes[:-1])
        firsts = np.flatnonzero(np.append(True, ~continues))
        times = records["time"][firsts], records["time"][np.append(firsts[1:], len(codes)) - 1]
        runs, from_b = tuples.take(firsts), records["side"][firsts] == 1
        for column, other in zip(runs, runs.backwards().take(from_b), strict=True):
            column[from_b] = other
        numbers = records["position"][firsts] + 1
        yield RowBatch(runs, *times, numbers, [(texts, codes[firsts])])
