"""The flows that `extract` is asked for."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from flowlab.base.arrow import from_strings
from flowlab.base.errors import FlowlabError, did_you_mean
from flowlab.dataset.entries import Manifest
from flowlab.dataset.manifest import flows_by_rule
from flowlab.dataset.stored import read_part
from flowlab.exports.pcapng import LONGEST_COMMENT
from flowlab.schema.classes import folded
from flowlab.truth.packs import stored_pack

_COLUMNS = ("flow_id", "pkt_count", "start_time", "end_time", "label", "is_attack", "attempted", "rule")
_ENDPOINTS = ("src_ip", "src_port", "dst_ip", "dst_port", "protocol")
_LONGEST_LETTER = 4  # in UTF-8


def select_flows(
    dataset: Path, manifest: Manifest, labels: Sequence[str], rules: Sequence[str], flow_ids: Sequence[int]
) -> pa.Table:
    """The flows that any of the three picks, or all if none is given, in order of `flow_id`."""
    if (labels or rules) and not (manifest["rules"] or manifest["labels"]):
        raise FlowlabError(f"{dataset} is unlabelled. Choose flows with --flow, or run 'flowlab label'.")
    wanted = {
        "label": pa.array([_label(dataset, manifest, label) for label in labels], pa.string()),
        "rule": pa.array([_rule(dataset, manifest, rule) for rule in rules], pa.string()),
        "flow_id": pa.array([each for each in flow_ids if 0 <= each < 2**63], pa.int64()),
    }

    def chosen(table: pa.Table) -> pa.Table:
        by_label, by_rule, by_id = (pc.is_in(table[name], values) for name, values in wanted.items())
        return (
            table.filter(pc.or_(pc.or_(by_label, by_rule), by_id)) if labels or rules or flow_ids else table
        )

    flows = pa.concat_tables(
        chosen(read_part(dataset, part, _COLUMNS + _ENDPOINTS)) for part in manifest["parts"]
    )
    found = flows["flow_id"].filter(pc.is_in(flows["flow_id"], wanted["flow_id"]))
    if missing := set(flow_ids) - set(found.to_pylist()):
        raise FlowlabError(f"{dataset} has no flow {min(missing)}. Take the number from its flow_id column.")
    return flows.sort_by("flow_id")


def class_names(flows: pa.Table, unlabelled: str) -> pa.ChunkedArray:
    """Attempts are a class of their own, spelt as Liu et al. do."""
    attempted, nothing, no_label = from_strings([" - Attempted", "", unlabelled])
    endings = pc.if_else(pc.and_(flows["attempted"], flows["is_attack"]), attempted, nothing).fill_null(
        nothing
    )
    return pc.binary_join_element_wise(flows["label"], endings, nothing).fill_null(no_label)


def comments(flows: pa.Table) -> pa.Array:
    """Such as 'DoS Hulk; attempted; rule hulk-empty; flow 1234'."""
    parts = (
        flows["label"].fill_null("unlabelled"),
        pc.if_else(flows["attempted"], "attempted", None),
        pc.binary_join_element_wise("rule", flows["rule"], " "),
        pc.binary_join_element_wise("flow", flows["flow_id"].cast(pa.string()), " "),
    )
    joined = pc.binary_join_element_wise(*parts, "; ", null_handling="skip")
    return pc.utf8_slice_codeunits(joined, 0, LONGEST_COMMENT // _LONGEST_LETTER).combine_chunks()


def _label(dataset: Path, manifest: Manifest, spelling: str) -> str:
    present: dict[str, str] = {folded(label): label for label in manifest["labels"]}
    if folded(spelling) in present:
        return present[folded(spelling)]
    pack = stored_pack(dataset, manifest)
    if pack and (label := pack.taxonomy.canonical(spelling)) and label in manifest["labels"]:
        return label
    raise FlowlabError(
        f"No flow of {dataset} is labelled {spelling!r}. {did_you_mean(spelling, present.values())}"
    )


def _rule(dataset: Path, manifest: Manifest, rule: str) -> str:
    counts = flows_by_rule(manifest)
    if rule not in counts:
        raise FlowlabError(f"The pack of {dataset} has no rule {rule!r}. {did_you_mean(rule, counts)}")
    if not counts[rule]:
        raise FlowlabError(f"Rule {rule!r} labelled no flow of {dataset}. See why with 'flowlab audit'.")
    return rule
