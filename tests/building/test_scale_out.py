import gzip
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import flowlab
from fixtures.files import SECOND, pcap
from flowlab import FlowlabError
from flowlab.building.stream_job import StreamJob
from tests.exports.support import files_in
from tests.meter.support import WEEK, flows_of, rows_in
from tests.meter.traffic import START, steady
from tests.support import run_flowlab

SETS = "cic,sequence:4,community-id,app"
PACK = b"covers: always\nrules:\n- {id: web, label: Web, src: 10.2.0.0/16}\n"
FEATURE = (
    "import flowlab\nLIMIT = {}\n@flowlab.feature\ndef small(flow): return (flow.length < LIMIT).sum()\n"
)


def save_hosts(lab, hosts=4, packets=300):
    """Captures of the same hour, so each is a stream; and the first in two slices."""
    traffic = [steady(packets, gap=SECOND // 10, network=host) for host in range(hosts)]
    slices = [lab.save(traffic[0][:150], "in/first.pcap1"), lab.save(traffic[0][150:], "in/first.pcap2")]
    return slices + [
        lab.save(traffic[host], f"in/host-{'abcdefghijkl'[host]}.pcap") for host in range(1, hosts)
    ]


@pytest.mark.parametrize("jobs", [1, 2, 5])
def test_the_same_bytes_whatever_jobs_is(week, tmp_path, jobs):
    flowlab.build(pcap_dir=WEEK, out=tmp_path / "out", features=SETS, jobs=jobs)
    assert files_in(tmp_path / "out") == files_in(week)


def test_the_same_bytes_with_many_batches_in_any_order_of_arguments(lab, shrink_batches):
    shrink_batches()
    paths = save_hosts(lab)
    flowlab.build(paths, out=lab.folder / "one", features=SETS, active_timeout=1, jobs=1)
    flowlab.build(paths[::-1], out=lab.folder / "many", features=SETS, active_timeout=1.0, jobs=7)
    assert files_in(lab.folder / "one") == files_in(lab.folder / "many")
    assert len(files_in(lab.folder / "one")) > 20


@pytest.mark.parametrize(
    ("second_starts", "streams"), [(20, 2), (41, 1), (4000, 2)], ids=["overlaps", "follows", "later"]
)
def test_compressed_files_end_up_in_the_streams_of_plain_ones(lab, second_starts, streams):
    contents = [pcap(steady(4000)), pcap(steady(4000, start=START + second_starts * SECOND))]
    plain = lab.build_files([lab.save(content, f"plain/{n}.pcap") for n, content in enumerate(contents)])
    paths = [lab.save(gzip.compress(content), f"packed/{n}.pcap") for n, content in enumerate(contents)]
    packed = lab.build_files(paths)
    assert len({entry["stream"] for entry in packed.manifest["inputs"]}) == streams
    assert packed.rows == plain.rows == flows_of(paths)


class Interruptible:
    """Builds, notes which captures it reads, and can be interrupted at one."""

    def __init__(self, lab, monkeypatch):
        self.lab, self.read, self.stop_at, run = lab, [], None, StreamJob.run
        self.options = {"pcap_dir": lab.folder / "in", "rules": lab.save(PACK, "pack.yaml"), "jobs": 1}
        self.paths = save_hosts(lab)

        def watched(job, *arguments):
            if len(self.read) == self.stop_at:
                raise KeyboardInterrupt
            self.read.append(job.files[0].name)
            return run(job, *arguments)

        monkeypatch.setattr(StreamJob, "run", watched)

    def interrupt(self, after, **options):
        self.stop_at = after
        with pytest.raises(KeyboardInterrupt):
            flowlab.build(out=self.lab.folder / "out", **self.options, **options)
        assert not (self.lab.folder / "out").exists()
        return self.read[:]

    def finish(self, **options):
        """The captures that it read. The result must be that of a build from scratch."""
        self.read, self.stop_at = [], None
        flowlab.build(out=self.lab.folder / "out", **self.options, **options)
        read = self.read[:]
        flowlab.build(out=self.lab.folder / "fresh", **self.options, **options | {"resume": False})
        assert files_in(self.lab.folder / "out") == files_in(self.lab.folder / "fresh")
        assert not list(self.lab.folder.glob(".*"))
        return read


@pytest.fixture
def builder(lab, monkeypatch):
    return Interruptible(lab, monkeypatch)


def test_resume_does_only_what_is_unfinished(builder):
    done = builder.interrupt(after=3)
    [last] = builder.finish(resume=True)
    assert last not in done


def test_without_resume_all_is_done_again(builder):
    builder.interrupt(after=3)
    assert len(builder.finish()) == 4


def test_resume_redoes_a_changed_capture(builder, lab):
    changed = next(name for name in builder.interrupt(after=3) if name.startswith("host"))
    path = lab.folder / "in" / changed
    lab.save(path.read_bytes()[:-1] + b"y", f"in/{changed}")
    read = builder.finish(resume=True)
    assert (len(read), changed in read) == (2, True)


def test_resume_redoes_work_that_a_crash_damaged(builder, lab):
    builder.interrupt(after=3)
    min(lab.folder.glob(".out.resume/*/flows/*")).write_bytes(b"")
    max(lab.folder.glob(".out.resume/*/account.json")).write_bytes(b"")
    assert len(builder.finish(resume=True)) == 3


@pytest.mark.parametrize("change", [{"idle_timeout": 5}, {"features": "cic"}, {"attempted": "drop"}, "pack"])
def test_resume_redoes_all_under_other_settings(builder, lab, change):
    builder.interrupt(after=3)
    if change == "pack":
        lab.save(PACK.replace(b"10.2", b"10.3"), "pack.yaml")
    assert len(builder.finish(resume=True, **{} if change == "pack" else change)) == 4


@pytest.mark.parametrize(("limit", "redone"), [(10, 1), (20, 4)])
def test_resume_knows_the_code_of_a_users_feature(builder, lab, limit, redone):
    def features(limit):
        return flowlab.load_features(lab.save(FEATURE.format(limit).encode(), "mine.py"))

    builder.interrupt(after=3, features=features(10))
    assert len(builder.finish(resume=True, features=features(limit))) == redone


def test_a_damaged_capture_costs_only_its_own_stream(lab):
    paths = save_hosts(lab)
    sound = paths[-1].read_bytes()
    paths[-1].write_bytes(sound[:2000] + b"\xff" * 400 + sound[3000:])  # the smallest, so it comes last
    arguments = ("build", "--pcap-dir", lab.folder / "in", "--out", lab.folder / "out", "--jobs", "1")
    done = run_flowlab(*arguments)
    assert (done.returncode, "--resume" in done.stderr) == (2, True)
    paths[-1].write_bytes(sound)
    done = run_flowlab(*arguments, "--resume")
    assert (done.returncode, "of 4 streams are already built" in done.stderr) == (0, True)
    assert rows_in(flowlab.read(lab.folder / "out")) == flows_of(paths)


def test_a_pipe_cannot_be_resumed(tmp_path):
    with pytest.raises(FlowlabError, match="--resume cannot read from a pipe"):
        flowlab.build("-", out=tmp_path / "out", resume=True)


# Holds a worker in the middle of its first real job, after a part is written, to be killed there.
STALL = """
import pathlib, time
from flowlab.building import stream_job

def write_and_stall(folder, *arguments, write=stream_job.write_part):
    part = write(folder, *arguments)
    if folder.parent.name.endswith(".resume"):
        pathlib.Path({flag!r}).touch()
        time.sleep(600)
    return part

stream_job.write_part = write_and_stall
"""


@pytest.fixture
def cluster(tmp_path):
    """A scheduler on loopback without a dashboard, and a function that starts a worker process for it."""
    distributed = pytest.importorskip("distributed")
    workers = []
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0", "dashboard": False},
    }
    with distributed.LocalCluster(n_workers=0, protocol="tcp://", **options) as local:

        def start_worker(*arguments):
            command = [
                sys.executable,
                "-m",
                "distributed.cli.dask_worker",
                local.scheduler_address,
                *arguments,
            ]
            command += ["--host", "127.0.0.1", "--nthreads", "1", "--no-nanny", "--no-dashboard"]
            command += ["--dashboard-address", "127.0.0.1:0", "--local-directory", tmp_path / "dask"]
            workers.append(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            return workers[-1]

        try:
            yield local.scheduler_address, start_worker
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def test_a_cluster_that_loses_a_worker_gives_the_bytes_of_a_local_build(lab, cluster):
    address, start_worker = cluster
    flag, paths = lab.folder / "stalled", [*save_hosts(lab), *WEEK.iterdir()]
    paths += [lab.save(gzip.compress(pcap(steady(2000, network=n))), f"{n}.pcap.gz") for n in (8, 9)]
    doomed = start_worker("--preload", lab.save(STALL.format(flag=str(flag)).encode(), "stall.py"))
    mine = lab.save(FEATURE.format(10).encode(), "mine.py")
    arguments = ["build", *paths, "--features", f"{SETS},{mine}", "--out"]
    with ThreadPoolExecutor(1) as pool:
        building = pool.submit(
            run_flowlab, *arguments, lab.folder / "remote", "--scheduler", address, timeout=400
        )
        flowlab.build(paths, out=lab.folder / "local", features=[SETS, *flowlab.load_features(mine)])
        while not flag.exists() and not building.done():
            time.sleep(0.05)
        start_worker()
        start_worker()
        doomed.kill()
        assert building.result().returncode == 0, building.result().stderr
    assert flag.exists()
    assert files_in(lab.folder / "remote") == files_in(lab.folder / "local")
    assert not list(lab.folder.glob(".*"))

    damaged = lab.save(paths[0].read_bytes()[:2000] + b"\xff" * 400)
    with pytest.raises(FlowlabError, match="--salvage"):
        flowlab.build(damaged, out=lab.folder / "damaged", scheduler=address)


def test_a_scheduler_that_does_not_answer_is_named(lab, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("flowlab.building.cluster.CONNECT_SECONDS", 0.3)
    with socket.socket() as ours:  # bound and not listening, so nobody else can be there
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(FlowlabError, match=f"No Dask scheduler answers at {address}"):
            flowlab.build(save_hosts(lab), out=lab.folder / "out", scheduler=address)
    assert not list(lab.folder.glob("*out*"))
