"""Reading frames back."""

from fixtures.files import Frame
from flowlab.meter.capture.files import find_captures
from flowlab.meter.capture.reader import Reader


def frames_in(chunk):
    places = chunk.frames[["time", "offset", "captured"]].tolist()
    return [Frame(time, chunk.data[offset : offset + size].tobytes()) for time, offset, size in places]


def read_frames(*paths, salvage=False):
    chunks = Reader(find_captures([*paths])[0], salvage=salvage).chunks()
    return [frame for chunk in chunks for frame in frames_in(chunk)]
