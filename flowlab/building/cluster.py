"""Runs a build's jobs on a Dask cluster whose workers see the captures and the output at the same paths."""

import struct
import tempfile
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
from flowlab.meter.capture.files import find_captures
from flowlab.meter.capture.streams import Stream
from flowlab.meter.capture.survey import Span, with_known_end

try:
    import distributed
except ImportError as error:
    raise missing_extra("distributed", "dask") from error

T = TypeVar("T")

CONNECT_SECONDS = 10

_EMPTY_UDP = struct.pack(">BxH5xB14xH2x", 0x45, 28, 17, 8)
_RAW_IP_PCAP = struct.pack("<IHH8xII", 0xA1B2C3D4, 2, 4, 0xFFFF, 101)
_ONE_PACKET = _RAW_IP_PCAP + struct.pack("<8xII", 28, 28) + _EMPTY_UDP


def run_on_cluster(
    address: str, jobs: list[StreamJob], plan: BuildPlan, memory: int, advance: Advance
) -> None:
    """Each stream is one task."""
    with _connected(address) as client:
        _warm_up(client, plan, jobs[0].folder.parent)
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


def _warm_up(client: distributed.Client, plan: BuildPlan, resume_folder: Path) -> None:
    """One worker on each machine fills the cache of compiled code, or all would compile at once."""
    workers = client.scheduler_info(n_workers=-1)["workers"]
    one_on_each = {worker["host"]: address for address, worker in workers.items()}
    task = partial(_on_worker, __version__, [resume_folder], partial(_build_one_packet, plan))
    client.gather(
        [
            client.submit(task, pure=False, workers=[each], allow_other_workers=True)
            for each in one_on_each.values()
        ]
    )


def _build_one_packet(plan: BuildPlan) -> None:
    with tempfile.TemporaryDirectory() as folder:
        capture = Path(folder, "warm-up.pcap")
        capture.write_bytes(_ONE_PACKET)
        stream = Stream(0, (tuple(find_captures([capture])[0]),), is_followed=False)
        StreamJob((stream,), Path(folder, "job")).run(plan, Storage(), 1)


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
