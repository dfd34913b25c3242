"""Reading `--benign-traffic`: captures or flows that the user vouches for, with no pack."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowlab.base.errors import FlowlabError
from flowlab.base.progress import log
from flowlab.context.stage import Stage
from flowlab.context.window import has_counts
from flowlab.kernels.compiled import Array
from flowlab.learn.data.classes import Classes
from flowlab.learn.data.encoder import Encoder
from flowlab.learn.data.examples import Examples
from flowlab.learn.data.labels import default_taxonomy
from flowlab.learn.data.matrix import Matrix, cell_hashes, coded
from flowlab.learn.data.meaning import Meaning
from flowlab.learn.models.model import stage_columns
from flowlab.learn.models.trainer import traffic_groups
from flowlab.schema.classes import BENIGN
from flowlab.sources.captures import holds_captures
from flowlab.sources.counted import with_counts
from flowlab.sources.flow_source import Batch, FlowSource, Sources, listed, open_flows
from flowlab.sources.frames import Frame
from flowlab.tables.options import ReadOptions

MOST_FLOWS = 300_000
_COLUMNS = ("capture", "source_file", "src_ip", "label", "is_attack")


def given_sources(sources: Sources) -> list[Path | Frame]:
    """There may be none."""
    if isinstance(sources, FlowSource):
        return list(sources.paths)
    return [] if isinstance(sources, list | tuple) and not sources else listed(sources)


def read_benign_traffic(
    traffic: Sources, meaning: Meaning, encoder: Encoder, classes: Classes, options: ReadOptions
) -> tuple[Examples[Matrix], Stage]:
    """All its flows, or an even sample in which each counts once. And a stage that none of them alerts."""
    given = given_sources(traffic)
    name = ", ".join(each.name if isinstance(each, Path) else "a table" for each in given[:3])
    if len(given) > 3:
        name += f" and {len(given) - 3:,} more"
    pieces, total, attacks = list[Examples[Matrix]](), 0, 0
    stage = Stage()
    for number, batch, table in _batches(given, meaning, encoder, options):
        is_attack = _is_attack(table)
        if has_counts(batch.table.column_names):
            stage = stage.raised_like(Stage.learnt([(batch.table, np.where(is_attack, -1, 0))]))
        total, attacks = total + len(table), attacks + int(is_attack.sum())
        table = table.filter(~is_attack)
        captures = cell_hashes(table, "capture") + cell_hashes(table, "source_file") + np.uint64(number)
        groups = traffic_groups(captures, cell_hashes(table, "src_ip"))
        matrix = Matrix.of(table, encoder.features)
        pieces.append(Examples.of(matrix, np.zeros(len(table)), classes, groups=groups))
        if sum(map(len, pieces)) > 2 * MOST_FLOWS:
            pieces = [Examples.joined(pieces).sample(MOST_FLOWS)]
    if total == attacks:
        raise FlowlabError(
            f"--benign-traffic {name} holds no benign flow. Give ordinary traffic of your network."
        )
    if attacks:
        log.warning(f"{attacks:,} flows of {name} are labelled as attacks, and are left out.")
    flows = Examples.joined(pieces, name).sample(MOST_FLOWS)
    sampled = f", of which a sample of {len(flows):,} is used" if flows.is_sample else ""
    log.info(f"Taking the {total - attacks:,} flows of {name} as benign{sampled}.")
    return replace(flows, weights=np.ones_like(flows.weights)), stage


def _batches(
    given: list[Path | Frame], meaning: Meaning, encoder: Encoder, options: ReadOptions
) -> Iterator[tuple[int, Batch, pa.Table]]:
    """With a number for each file. Captures are measured together, as they may be slices of one."""
    groups, files = defaultdict[int, list[Path | Frame]](list), 0
    for number, each in enumerate(given, 1):
        groups[0 if isinstance(each, Path) and holds_captures(each) else number].append(each)
    for group in groups.values():
        source = with_counts(open_flows(group, meaning.read_options(options, encoder), meaning.metering()))
        for batch, table in meaning.batches(source, encoder, [*_COLUMNS, *stage_columns(source)]):
            yield files + batch.file, batch, table
        files += len(source.files)


def _is_attack(table: pa.Table) -> Array:
    """Only a plain statement counts: other tools fill their label column with placeholders."""
    is_attack = np.zeros(len(table), np.bool_)
    if "is_attack" in table.column_names:
        is_attack |= pc.fill_null(table["is_attack"].cast(pa.bool_()), False).to_numpy()
    if "label" in table.column_names:
        places, words = coded(table["label"])
        is_attack |= np.array(
            [default_taxonomy().canonical(word) not in (None, BENIGN) for word in words], bool
        )[places]
    return is_attack
