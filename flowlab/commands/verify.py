"""`flowlab.verify`: is this dataset what its manifest says?"""

from typing import TypedDict

from flowlab.base.paths import Paths, StrPath, path_list
from flowlab.base.report import Table
from flowlab.dataset import checks
from flowlab.dataset.inputs import CaptureFinder, inputs_of
from flowlab.dataset.stored import open_dataset
from flowlab.report.notebook import with_tables


class Verdict(TypedDict):
    ok: bool
    problems: dict[str, list[str]]  # by check, for each check that ran


def verify(dataset: StrPath, *, pcap_dir: Paths | None = None) -> Verdict:
    """Check a dataset's parts, rules and counts, and with `pcap_dir` its captures too."""
    folder, manifest = open_dataset(dataset)
    captures = (inputs_of(folder, manifest), CaptureFinder(path_list(pcap_dir))) if pcap_dir else None
    contents, damage = checks.read_parts(folder, manifest)
    problems = {"parts": damage, "rules": list(checks.check_rules(folder, manifest))}
    if len(contents) == len(manifest["parts"]):
        problems["counts"] = list(checks.check_counts(manifest, contents))
    if captures:
        problems["captures"] = checks.check_inputs(*captures)
    return with_tables(Verdict(ok=not any(problems.values()), problems=problems), _tables)


def _tables(verdict: Verdict) -> list[Table]:
    rows = [(check, each) for check, found in verdict["problems"].items() for each in found or ["ok"]]
    return [Table("", ("Check", "Result"), rows)]
