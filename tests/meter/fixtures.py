import pytest

from tests.meter.support import Lab


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


@pytest.fixture
def shrink_batches(monkeypatch):
    """Call it, and a small capture crosses many batch boundaries."""

    def shrink(chunk_bytes=4096, piece_packets=50, batch_flows=16, batch_packets=128):
        monkeypatch.setattr("flowlab.meter.capture.reader.CHUNK_BYTES", chunk_bytes)
        monkeypatch.setattr("flowlab.meter.assemble.assembler.PIECE_PACKETS", piece_packets)
        monkeypatch.setattr("flowlab.meter.assemble.assembler.TASK_PACKETS", batch_packets // 2 + 1)
        monkeypatch.setattr("flowlab.meter.decode.clock.RECENT", 16)
        monkeypatch.setattr("flowlab.meter.assemble.flows.BATCH_FLOWS", batch_flows)
        monkeypatch.setattr("flowlab.meter.assemble.flows.BATCH_PACKETS", batch_packets)

    return shrink
