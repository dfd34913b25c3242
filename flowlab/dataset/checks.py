"""Holds a dataset against its manifest. Each check yields what it finds wrong."""

import shutil
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from flowlab.base import arrow_views
from flowlab.base.errors import FlowlabError
from flowlab.base.inventory import file_hash
from flowlab.base.parallel import in_order, job_count
from flowlab.base.progress import progress
from flowlab.dataset.entries import Input, Manifest
from flowlab.dataset.inputs import CaptureFinder
from flowlab.dataset.labelled import RULES
from flowlab.dataset.manifest import flows_by_rule, rule_files
from flowlab.dataset.parts import FLOWS, Part
from flowlab.dataset.stored import read_part
from flowlab.kernels.compiled import Array
from flowlab.tables.values import counted


class Contents(NamedTuple):
    """What a part's rows add up to."""

    flow_ids: Array
    packets: int
    labels: Counter[str | None]
    rules: Counter[str | None]


def read_parts(dataset: Path, manifest: Manifest) -> tuple[list[Contents], list[str]]:
    """The contents of the sound parts, and the problems."""
    parts = manifest["parts"]
    results = _each("Checking parts", [partial(_contents, dataset, part) for part in parts])
    problems = [result for result in results if isinstance(result, str)]
    listed = {part["name"] for part in parts}
    for path in sorted((dataset / FLOWS).glob("[!._]*")):  # readers of Parquet pass over the others
        if path.name not in listed:
            problems.append(f"{path} is not in the manifest, and other tools would read it. Move it away.")
    return [result for result in results if isinstance(result, Contents)], problems


def check_rules(dataset: Path, manifest: Manifest) -> Iterator[str]:
    for name, xxh3_128 in rule_files(manifest).items():
        path = dataset / RULES / name
        if ".." in Path(name).parts or Path(name).is_absolute():
            yield f"The manifest lists {name!r}, which is not a file in {RULES}/."
        elif not (path.is_file() and path.resolve().is_relative_to(dataset.resolve())):
            yield f"{path} is missing."
        elif file_hash(path) != xxh3_128:
            yield f"{path} has changed since it labelled the flows. To apply it, run 'flowlab label'."


def copy_rules(dataset: Path, manifest: Manifest, target: Path) -> None:
    """What lies under the dataset's rules/, if it is unchanged."""
    if problem := next(check_rules(dataset, manifest), None):
        raise FlowlabError(problem)
    for name in rule_files(manifest):
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(dataset / RULES / name, target / name)


def check_counts(manifest: Manifest, contents: list[Contents]) -> Iterator[str]:
    flow_ids = np.concatenate([each.flow_ids for each in contents])
    flow_ids.sort()
    if repeats := np.count_nonzero(flow_ids[1:] == flow_ids[:-1]):
        yield f"{repeats:,} flows repeat another's flow_id."
    labels = sum((each.labels for each in contents), Counter[str | None]())
    rules = sum((each.rules for each in contents), Counter[str | None]())
    figures = [
        ("flows", manifest["flows"], len(flow_ids)),
        ("unlabelled flows", manifest["unlabelled"], labels[None]),
    ]
    for label in sorted({*manifest["labels"], *filter(None, labels)}):
        figures.append((f"flows labelled {label!r}", manifest["labels"].get(label, 0), labels[label]))
    by_rule = flows_by_rule(manifest)
    for rule in sorted({*by_rule, *filter(None, rules)}):
        figures.append((f"flows of rule {rule!r}", by_rule.get(rule, 0), rules[rule]))
    if "flows_by_rule" in manifest:
        figures.append(
            ("flows in its origins", sum(each["flows"] for each in manifest["origins"]), len(flow_ids))
        )
    if packets := manifest.get("packets"):
        figures += [
            ("packets read", packets["read"], packets["in_flows"] + sum(packets["skipped"].values())),
            ("packets in its inputs", sum(entry["packets"] for entry in manifest["inputs"]), packets["read"]),
        ]
        if not manifest["dropped"]:  # dropped flows took their packets along
            figures.append(("packets in flows", packets["in_flows"], sum(each.packets for each in contents)))
    for what, stated, found in figures:
        if stated != found:
            yield f"The manifest has {stated:,} {what}, but they add up to {found:,}."


def check_inputs(inputs: list[Input], finder: CaptureFinder) -> list[str]:
    results = _each("Checking captures", [partial(finder.find, entry) for entry in inputs])
    return [result for result in results if isinstance(result, str)]


def _each(description: str, tasks: list[Callable[[], object]]) -> list[object]:
    """Each task's result, or the message of its error."""
    with progress(description, len(tasks)) as advance:

        def attempt(task: Callable[[], object]) -> object:
            try:
                return task()
            except FlowlabError as error:
                return str(error)
            finally:
                advance(1)

        return list(in_order((partial(attempt, task) for task in tasks), job_count(None), ahead=len(tasks)))


def _contents(dataset: Path, part: Part) -> Contents:
    table = read_part(dataset, part, ("flow_id", "pkt_count", "label", "rule"))
    packets = pc.sum(table["pkt_count"], min_count=0).as_py() if "pkt_count" in table.column_names else 0
    flow_ids = arrow_views.values(table["flow_id"].combine_chunks())
    return Contents(flow_ids, packets, counted(table["label"]), counted(table["rule"]))
