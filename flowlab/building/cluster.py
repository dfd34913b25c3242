"""Runs a build's jobs on a Dask cluster whose workers see the captures and the output at the same paths."""

import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TypeVar

from flowlab.base.errors import FlowlabError, missing_extra
from flowlab.base.parallel import at_most
from flowlab.base.progress import Advance, log
from flowlab.base.version import __version__
from flowlab.building.plan import BuildPlan
from flowlab.building.stream_job import StreamJob
from flowlab.meter.assemble.storage import Storage
from flowlab.meter.capture.survey import Span, with_known_end

try:
    import distributed
except ImportError as error:
    raise missing_extra("distributed", "dask") from error

T = TypeVar("T")

CONNECT_SECONDS = 10


def run_on_cluster(
    address: str, jobs: list[StreamJob], plan: BuildPlan, memory: int, advance: Advance
) -> None:
    """Each stream is one task."""
    with _connected(address) as client:
        running = {
            _submit(client, partial(_run_job, job, plan, memory), _paths_of(job), job.size): job
            for job in jobs
        }
        for future in distributed.as_completed(running, loop=client.loop):
            future.result()
            advance(running[future].size)


def with_known_ends(address: str, spans: list[Span]) -> list[Span]:
    """Guessed ends would chain compressed files into one stream, and so leave them all to one worker."""
    if all(span.reaches_end for span in spans):
        return spans
    with _connected(address) as client:
        reading = {
            span: _submit(client, partial(with_known_end, span), [span.file.on_disk])
            for span in spans
            if not span.reaches_end
        }
        return [reading[span].result() if span in reading else span for span in spans]


@contextmanager
def _connected(address: str) -> Iterator[distributed.Client]:
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise FlowlabError(
            f"No Dask scheduler answers at {address} ({error}). Use the address that it printed."
        ) from error
    with client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")  # a table of truth; users can do nothing
        try:
            if not client.nthreads():
                log.info("The cluster has no workers yet. Waiting for one.")
            yield client
        except (distributed.KilledWorker, CancelledError) as error:
            raise FlowlabError(f"The cluster lost some of the work: {error}") from error
        except distributed.comm.core.CommClosedError as error:
            raise FlowlabError(f"The Dask scheduler at {address} no longer answers.") from error
        except ImportError as error:
            raise FlowlabError(
                f"A worker lacks a module ({error}). Install the same on every worker."
            ) from error


def _run_job(job: StreamJob, plan: BuildPlan, memory: int) -> None:
    job.run(plan, Storage(memory, folder=job.folder.parent), 1)


def _paths_of(job: StreamJob) -> list[Path]:
    """Those that a worker must see. One file stands for a run of slices, of which there may be thousands."""
    return [job.folder.parent, *(tap[0].on_disk for tap in job.streams[0].taps)]


def _submit(
    client: distributed.Client, task: Callable[[], T], paths: list[Path], priority: int = 0
) -> "distributed.Future[T]":
    return client.submit(partial(_on_worker, __version__, paths, task), pure=False, priority=priority)


def _on_worker(version: str, paths: list[Path], task: Callable[[], T]) -> T:
    if version != __version__:
        raise FlowlabError(f"A worker has flowlab {__version__}. Install {version} on every worker.")
    for path in paths:
        if not path.exists():
            raise FlowlabError(
                f"A worker cannot see {path}. Put captures and --out on storage that all share."
            )
    with at_most(1):
        return task()
