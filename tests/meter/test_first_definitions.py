"""The settings of a dataset from release 0.1.0 give that release's flows, so that `extract` finds them."""

import pytest

from fixtures.files import SECOND
from flowlab.base.parallel import ThreadPool
from flowlab.meter.capture.files import find_captures
from flowlab.meter.capture.streams import Stream
from flowlab.meter.meter import Meter
from flowlab.schema.settings import FlowSettings
from tests.meter.recordings import RECORDINGS, in_two_vlans
from tests.meter.traffic import steady

CAPTURE = steady(400, gap=SECOND // 10)  # ten flows of 40 packets


@pytest.mark.parametrize(
    ("capture", "wanted"),
    [
        pytest.param(CAPTURE * 2, [40] * 20, id="time went back, which ended the flows"),
        pytest.param(in_two_vlans(CAPTURE), [80] * 10, id="VLANs made no difference"),
        pytest.param(RECORDINGS["routed"](CAPTURE), [80] * 10, id="a copy after 2 ms stayed"),
        pytest.param(RECORDINGS["mirrored"](CAPTURE), [40] * 10, id="a copy after 8 microseconds went"),
    ],
)
def test_stored_settings_give_the_old_flows(lab, capture, wanted):
    stream = Stream(0, (tuple(find_captures([lab.save(capture)])[0]),), is_followed=False)
    meter = Meter(stream, FlowSettings.stored({"drop_duplicates": True}))
    batches = meter.batches(ThreadPool(1), lambda _bytes: None)
    assert [count for batch in batches for count in batch.flows["packets"].tolist()] == wanted
