"""What the choice of a pack may ask about the flows that it will label. Commands supply it."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from flowlab.kernels.compiled import Array
from flowlab.labels.engine.columns import Flows
from flowlab.meter.capture.files import CaptureFile

# Reads a SOURCE, given its path, the zone of its times and the columns wanted. Each batch comes with its
# row numbers and the resolution of its times in nanoseconds.
SourceReader = Callable[[Path, str | None, Collection[str]], Iterable[tuple[pa.Table, Array, int]]]


@dataclass(frozen=True)
class Traffic:
    """The functions are called only when an option needs them."""

    files: Mapping[str, Path] = field(default_factory=dict)  # by the name in `capture` or `source_file`
    samples: Callable[[], Iterable[tuple[str, Flows]]] = tuple  # some hosts and times of each file
    flows: Callable[[], Iterable[Flows]] = tuple  # the 5-tuple and start of every flow
    captures: Sequence[CaptureFile] = ()
    captures_in: Callable[[Path], Sequence[CaptureFile]] = (
        lambda _: ()
    )  # a dataset's, if that folder has them
    meter: str = "flowlab"
    recorded_folders: Mapping[str, str] = field(default_factory=dict)  # a dataset's, in place of `files`
