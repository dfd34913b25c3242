"""The flows that `extract` is asked for."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from flowlab.base.errors import FlowlabError, did_you_mean
from flowlab.dataset.manifest import flows_by_rule
from flowlab.schema.classes import folded
from flowlab.sources.opened import Dataset
from flowlab.truth.packs import stored_pack

_COLUMNS = ("flow_id", "pkt_count", "start_time", "end_time", "label", "is_attack", "attempted", "rule")
_ENDPOINTS = ("src_ip", "src_port", "dst_ip", "dst_port", "protocol")


def select_flows(
    dataset: Dataset, labels: Sequence[str], rules: Sequence[str], flow_ids: Sequence[int]
) -> pa.Table:
    """The flows that any of the three picks, or all if none is given, in order of `flow_id`."""
    if (labels or rules) and not (dataset.manifest["rules"] or dataset.manifest["labels"]):
        raise FlowlabError(f"{dataset.name} is unlabelled. Choose flows with --flow, or label them first.")
    wanted = {
        "label": pa.array([_label(dataset, label) for label in labels], pa.string()),
        "rule": pa.array([_rule(dataset, rule) for rule in rules], pa.string()),
        "flow_id": pa.array([each for each in flow_ids if 0 <= each < 2**63], pa.int64()),
    }

    def chosen(table: pa.Table) -> pa.Table:
        by_label, by_rule, by_id = (pc.is_in(table[name], values) for name, values in wanted.items())
        return (
            table.filter(pc.or_(pc.or_(by_label, by_rule), by_id)) if labels or rules or flow_ids else table
        )

    flows = pa.concat_tables(
        chosen(dataset.reader.read(part, _COLUMNS + _ENDPOINTS)) for part in dataset.parts
    )
    found = flows["flow_id"].filter(pc.is_in(flows["flow_id"], wanted["flow_id"]))
    if missing := set(flow_ids) - set(found.to_pylist()):
        raise FlowlabError(
            f"{dataset.name} has no flow {min(missing)}. Take a number from the flow_id column."
        )
    return flows.sort_by("flow_id")


def _label(dataset: Dataset, spelling: str) -> str:
    present: dict[str, str] = {folded(label): label for label in dataset.manifest["labels"]}
    if folded(spelling) in present:
        return present[folded(spelling)]
    pack = stored_pack(dataset.folder, dataset.manifest)
    if pack and (label := pack.taxonomy.canonical(spelling)) and label in dataset.manifest["labels"]:
        return label
    raise FlowlabError(
        f"No flow of {dataset.name} is labelled {spelling!r}. {did_you_mean(spelling, present.values())}"
    )


def _rule(dataset: Dataset, rule: str) -> str:
    counts = flows_by_rule(dataset.manifest)
    if rule not in counts:
        raise FlowlabError(f"The pack of {dataset.name} has no rule {rule!r}. {did_you_mean(rule, counts)}")
    if not counts[rule]:
        raise FlowlabError(f"Rule {rule!r} labelled no flow of {dataset.name}. See why with 'flowlab audit'.")
    return rule
