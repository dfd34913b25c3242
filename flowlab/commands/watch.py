"""`flowlab.watch`: the flows of `build` and the alerts of `predict`, as the packets arrive."""

import threading
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from flowlab.base.errors import FlowlabError
from flowlab.base.options import Resources, takes_options
from flowlab.base.output import claimed
from flowlab.base.parallel import at_most, job_count
from flowlab.base.paths import StrPath
from flowlab.base.progress import log
from flowlab.learn.extras import require_train
from flowlab.live.checkpoint import Bookmark, beside, in_home, load_checkpoint
from flowlab.live.eve import FEATURE_SETS, Event, EventLog
from flowlab.live.feed import Feed, PipeFeed, opened_pipe
from flowlab.live.folder import FolderFeed
from flowlab.live.incidents import SHOWN
from flowlab.live.interface import InterfaceFeed
from flowlab.live.kept import KeptFlows
from flowlab.live.watcher import Watcher
from flowlab.meter.assemble.storage import Storage, parse_size
from flowlab.meter.capture.files import STDIN
from flowlab.meter.features.choice import choose
from flowlab.meter.options import FlowOptions, LiveFlowOptions
from flowlab.schema.settings import FlowSettings

if TYPE_CHECKING:
    from flowlab.live.alerts import WatchedModel

STDOUT = "-"
_MODEL_BYTES = 400_000_000  # of --memory, for a model, its libraries and scoring


@takes_options
def watch(
    source: StrPath | None = None,
    *,
    interface: str | None = None,
    filter: str | None = None,
    model: StrPath | None = None,
    out: StrPath | None = None,
    keep: StrPath | None = None,
    metering: LiveFlowOptions,
    explain: int = 3,
    max_alerts: int = SHOWN,
    status_every: float = 10,
    state: StrPath | None = None,
    resources: Resources,
    stop: threading.Event | None = None,
    only_status: bool = False,
) -> Generator[dict[str, Any]]:
    """Yield EVE events as dicts, from "-", a named pipe, a folder of rotating captures, or an `interface`.

    They are flows, or with a `model` alerts and incidents, and are also appended to `out`. It ends when a
    pipe closes or `stop` is set, with the flows that are still open. With `only_status`, the others go
    to `out` alone, which is much quicker.
    """
    if (source is None) == (interface is None):
        raise FlowlabError("Name one thing to watch: - for stdin, a folder, or --interface NAME.")
    if filter and not interface:
        raise FlowlabError("--filter is for --interface. Give it to the program that captures instead.")
    if explain < 0 or max_alerts < 0 or not status_every > 0:
        raise FlowlabError("Give --explain and --max-alerts 0 or more, and --status-every more than 0.")
    watched = _watched(Path(model), explain) if model else None
    settings = _settings(metering, watched.settings if watched else None, has_rows=bool(keep or not model))
    storage = Storage(max(parse_size(resources.memory) - (_MODEL_BYTES if model else 0), 1), resources.jobs)
    state_file = Path(state) if state else _usual_state(source, model, out, keep)

    with ExitStack() as stack:
        if state_file:
            stack.enter_context(claimed(state_file, "in-use", f"Another watcher is using {state_file}."))
        start = load_checkpoint(state_file, settings, storage)
        feed = (
            InterfaceFeed(interface, filter) if interface else _feed(Path(source or ""), start.place, stack)
        )
        is_folder = isinstance(feed, FolderFeed)
        if start.flows and not is_folder:
            raise FlowlabError(f"{state_file} is the state of a watcher of a folder. Choose another --state.")
        if start.place.files:
            log.info(
                f"Going on where the last run stopped. To start from the beginning, delete {state_file}."
            )
        watcher = Watcher(
            feed,
            start,
            storage=storage,
            model=watched,
            shown_alerts=max_alerts,
            kept=KeptFlows(Path(keep), settings, start.place.kept, repeats=is_folder) if keep else None,
            state=state_file,
        )
        event_log = out and stack.enter_context(closing(EventLog(None if out == STDOUT else Path(out))))
        batches = stack.enter_context(closing(watcher.events(stop or threading.Event(), status_every)))
        while (events := _next_events(batches, job_count(resources.jobs))) is not None:
            if event_log and not event_log.write(events):
                return
            if not only_status or (events and _is_status(events[0])):
                yield from msgspec.to_builtins(events)


def _is_status(event: Event) -> bool:
    return isinstance(event, dict) and "status" in event


def _next_events(batches: Iterator[list[Event]], jobs: int) -> list[Event] | None:
    with at_most(jobs):  # and not around the yields, where the limit would reach the caller's own work
        return next(batches, None)


def _watched(model: Path, explain: int) -> "WatchedModel":
    require_train()
    from flowlab.live.alerts import WatchedModel

    return WatchedModel(model, explain)


def _settings(metering: FlowOptions, models: FlowSettings | None, *, has_rows: bool) -> FlowSettings:
    needed = metering.settings(models or FlowSettings())
    for name, wanted in asdict(models).items() if models else ():
        if getattr(needed, name) != wanted:
            option = "--" + name.replace("drop_", "keep_").replace("_", "-")
            raise FlowlabError(
                f"The model learnt from flows with {name}={wanted}. Leave {option} out, "
                "or train on flows that were built with it."
            )
    asked, own = choose(metering.features, ())
    if own:
        raise FlowlabError("watch measures only flowlab's own sets. Leave your features out of --features.")
    # An alert works out its own Community ID, unless its ports have become CICFlowMeter's.
    more = FEATURE_SETS if has_rows or "cic" in needed.features else ()
    return replace(needed, features=choose([*needed.features, *asked, *more], ())[0])


def _usual_state(
    source: StrPath | None, model: StrPath | None, out: StrPath | None, keep: StrPath | None
) -> Path | None:
    if keep:
        return beside(Path(keep))
    if out and out != STDOUT and (Path(out).is_file() or not Path(out).exists()):
        return beside(Path(out))
    if out and source and Path(source).is_dir():
        return in_home(Path(source).resolve(), model and Path(model).resolve())
    return None


def _feed(source: Path, place: Bookmark, stack: ExitStack) -> Feed:
    if source != STDIN:
        if source.is_dir():
            return FolderFeed(source, place.files)
        if not source.exists():
            raise FlowlabError(f"{source} does not exist.")
        if source.is_file():
            raise FlowlabError(
                f"{source} is a file. Watch its folder, or replay it: flowlab watch - < {source}"
            )
    return PipeFeed(stack.enter_context(opened_pipe(source)))
