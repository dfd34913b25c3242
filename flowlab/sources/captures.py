"""Captures become a temporary dataset."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from flowlab.base.errors import FlowlabError
from flowlab.base.options import Resources
from flowlab.base.progress import log
from flowlab.base.wording import counted, first_few
from flowlab.dataset.stored import dataset_at
from flowlab.meter.capture.files import STDIN, find_captures
from flowlab.meter.capture.formats import is_capture
from flowlab.meter.options import FlowOptions
from flowlab.sources.opened import Dataset, TemporaryFolder, as_text

if TYPE_CHECKING:
    from flowlab.labels.language.pack import Pack
    from flowlab.labels.traffic import Traffic

_SUFFIXES = {".pcap", ".pcapng"}


@dataclass(frozen=True)
class Metering:
    """How a caller wants captures measured. `choose` is shown the traffic, and gives the pack to label it."""

    flow: FlowOptions = FlowOptions()  # noqa: RUF009
    choose: "Callable[[Traffic], Pack | None]" = lambda _traffic: None
    attempted: str = "keep"
    resources: Resources = Resources()  # noqa: RUF009


class MeasuredCaptures(Dataset):
    def __init__(self, paths: list[Path], metering: Metering) -> None:
        from flowlab.building.captures import build_dataset  # slow to load, and tables do not need it

        scratch = TemporaryFolder()
        folder, choose = scratch.path / "dataset", metering.choose
        manifest = build_dataset(
            paths,
            folder,
            metering.flow,
            metering.resources,
            choose=choose,
            attempted=metering.attempted,
            is_temporary=True,
        )
        super().__init__(folder, manifest, scratch)
        self.path = paths[0]
        self.name = as_text(paths[0]) + (f" and {len(paths) - 1:,} more" if len(paths) > 1 else "")
        self._warn_of_losses()

    def _warn_of_losses(self) -> None:
        """The manifest is temporary, so nobody would see there what is missing."""
        from flowlab.building.flaws import describe_gap

        for gap in self.manifest["missing_slices"]:
            log.warning(f"{describe_gap(gap)}.")
        if files := [f"{file['name']} ({file['reason']})" for file in self.manifest["passed_over"]]:
            log.warning(f"Passed over {first_few(files, 3)}.")
        for reason, count in self.manifest["packets"]["skipped"].items():
            if reason not in ("not_ip", "duplicate"):
                log.warning(f"{self.name}: skipped {counted(count, 'packet')} ({reason}).")


def holds_captures(path: Path) -> bool:
    """Whether it is a capture or a pipe, or a folder or an archive with a capture in it."""
    if dataset_at(path):
        return False
    if not path.is_dir():
        return path == STDIN or path.is_fifo() or _is_or_was_capture(path)
    if any(map(_is_or_was_capture, path.rglob("*"))):
        return True
    with suppress(FlowlabError):  # this search also follows links
        return bool(find_captures([path])[0])
    return False


def _is_or_was_capture(path: Path) -> bool:
    """Of a damaged one, measuring says what is wrong."""
    return is_capture(path) or (path.suffix.lower() in _SUFFIXES and path.is_file())
