"""Runs a build's jobs on a Dask cluster whose workers see the captures and the output at the same paths."""

import struct
import tempfile
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from flowlab.base.errors import FlowlabError, missing_extra
from flowlab.base.parallel import at_most
from flowlab.base.progress import Advance, log
from flowlab.base.version import __version__
from flowlab.building.plan import BuildPlan
from flowlab.building.stream_job import StreamJob
from flowlab.meter.assemble.storage import DEFAULT_MEMORY, Storage
from flowlab.meter.capture.files import find_captures
from flowlab.meter.capture.streams import Stream
from flowlab.meter.capture.survey import Span, with_known_end

try:
    import distributed
except ImportError as error:
    raise missing_extra("distributed", "dask") from error

CONNECT_SECONDS = 10

_EMPTY_UDP = struct.pack(">BxH5xB14xH2x", 0x45, 28, 17, 8)
_ONE_PACKET = (
    struct.pack("<IHH8xII8xII", 0xA1B2C3D4, 2, 4, 0xFFFF, 101, 28, 28) + _EMPTY_UDP
)  # raw IP in pcap


def run(address: str, memory: str | float, jobs: list[StreamJob], plan: BuildPlan, advance: Advance) -> None:
    with _connected(address) as client:
        _warm_up(client, plan)
        _run_jobs(client, jobs, plan, memory, advance)


def with_known_ends(address: str, spans: list[Span]) -> list[Span]:
    """Guessed ends would chain compressed files into one stream, and so leave them all to one worker."""
    if all(span.reaches_end for span in spans):
        return spans
    with _connected(address) as client:
        reading = {
            span: client.submit(partial(_read_to_end, span, __version__), pure=False)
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
    with client:
        try:
            yield client
        except (distributed.KilledWorker, CancelledError) as error:
            raise FlowlabError(f"The cluster lost some of the work: {error}") from error
        except ImportError as error:
            raise FlowlabError(
                f"A worker lacks a module ({error}). Install the same on every worker."
            ) from error


def _warm_up(client: distributed.Client, plan: BuildPlan) -> None:
    """One worker on each machine fills the cache of compiled code, or all would compile at once."""
    workers = client.scheduler_info(n_workers=-1)["workers"]
    if not workers:
        log.info("The cluster has no workers yet. Waiting for one.")
    one_on_each = {worker["host"]: address for address, worker in workers.items()}
    task = partial(_build_one_packet, plan, __version__)
    client.gather(
        [
            client.submit(task, pure=False, workers=[each], allow_other_workers=True)
            for each in one_on_each.values()
        ]
    )


def _run_jobs(
    client: distributed.Client, jobs: list[StreamJob], plan: BuildPlan, memory: str | float, advance: Advance
) -> None:
    running = {
        client.submit(partial(_run_job, job, plan, memory, __version__), pure=False, priority=job.size): job
        for job in sorted(jobs, key=lambda job: -job.size)
    }
    for future in distributed.as_completed(running, loop=client.loop):
        future.result()
        advance(running[future].size)


def _build_one_packet(plan: BuildPlan, version: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        capture = Path(folder, "warm-up.pcap")
        capture.write_bytes(_ONE_PACKET)
        stream = Stream(0, (tuple(find_captures([capture])[0]),), is_followed=False)
        _run_job(StreamJob(stream, Path(folder, "job")), plan, DEFAULT_MEMORY, version)


def _run_job(job: StreamJob, plan: BuildPlan, memory: str | float, version: str) -> None:
    _check_worker(version, job.folder.parent, *(file.on_disk for file in job.stream.files))
    with at_most(1):
        job.run(plan, Storage(memory, folder=job.folder.parent), 1)


def _read_to_end(span: Span, version: str) -> Span:
    _check_worker(version, span.file.on_disk)
    return with_known_end(span)


def _check_worker(version: str, *paths: Path) -> None:
    if version != __version__:
        raise FlowlabError(f"A worker has flowlab {__version__}. Install {version} on every worker.")
    for path in paths:
        if not path.exists():
            raise FlowlabError(
                f"A worker cannot see {path}. Put captures and --out on storage that all share."
            )
