"""Reading frames back."""

from fixtures.files import Frame
from flowlab.meter.capture import compression
from flowlab.meter.capture.files import find_captures
from flowlab.meter.capture.reader import Reader


def frames_in(chunk):
    places = chunk.frames[["time", "offset", "captured"]].tolist()
    return [Frame(time, chunk.data[offset : offset + size].tobytes()) for time, offset, size in places]


def read_frames(*paths, salvage=False):
    chunks = Reader(find_captures([*paths])[0], salvage=salvage).chunks()
    return [frame for chunk in chunks for frame in frames_in(chunk)]


def watch_threads(monkeypatch):
    """A list that gains, for each file unpacked on several threads, how far they came and if to its end."""
    outcomes, from_threads = [], compression._from_threads

    def watched(*arguments, **options):
        outcomes.append((yield from from_threads(*arguments, **options)))
        return outcomes[-1]

    monkeypatch.setattr(compression, "_from_threads", watched)
    return outcomes
