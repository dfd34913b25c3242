"""Synthetic traffic that dwells on the edges of the definitions."""

from functools import cache
from random import Random
from typing import NamedTuple

from hypothesis import strategies

from fixtures import frames
from fixtures.files import SECOND, Frame
from fixtures.frames import ACK, CWR, ECE, FIN, ICMP, ICMP6, PSH, RST, SCTP, SYN, TCP, UDP, URG, Endpoint

START = 1_600_000_000 * SECOND
MICROSECOND, MILLISECOND = 1000, 1_000_000
A, B = Endpoint("10.0.0.9", 40000), Endpoint("10.0.0.2", 80)
A6, B6 = Endpoint("2001:db8::9", 40000), Endpoint("2001:db8:0:1::2", 443)

CONVERSATIONS = [
    (TCP, A, B),
    (TCP, A6, B6),
    (UDP, A, B),
    (TCP, A._replace(port=80), B._replace(port=40000)),
    (TCP, A, A._replace(port=22)),
    (UDP, A6, B6),
    (SCTP, A, B),
    (ICMP, A._replace(port=8), B._replace(port=0)),  # the port stands for the type
    (ICMP, A._replace(port=3), B._replace(port=3)),
    (ICMP6, A6._replace(port=135), B6._replace(port=136)),
    (50, A, B),
]
FLAGS = [
    ACK,
    ACK,
    PSH | ACK,
    SYN,
    SYN | ACK,
    FIN | ACK,
    RST,
    RST | ACK,
    0,
    SYN | FIN,
    SYN | ECE | CWR,
    URG | ACK,
]
SIZES = [0, 0, 1, 7, 100, 536, 1400]
EDGES = [seconds * SECOND for seconds in (1, 5, 30, 120, 900)]


class Step(NamedTuple):
    gap: int
    conversation: tuple
    is_reply: bool
    flags: int
    size: int


def ip_packet(step, ip_id):
    protocol, *ends = step.conversation
    src, dst = reversed(ends) if step.is_reply else ends
    payload = ip_id.to_bytes(2).ljust(step.size, b"x")[: step.size]
    if protocol == TCP:
        options = b"\x01" * (ip_id % 4 * 4)
        return frames.tcp(src, dst, step.flags, payload, ip_id, seq=ip_id, opts=options)
    if protocol == UDP:
        return frames.udp(src, dst, payload, ip_id)
    if protocol in (ICMP, ICMP6):
        return frames.icmp(src.ip, dst.ip, (src.port, 3 if src.port == 3 else 0), payload, ip_id)
    header = src.port.to_bytes(2) + dst.port.to_bytes(2) + ip_id.to_bytes(8) if protocol == SCTP else b""
    return frames.ip_packet(src.ip, dst.ip, protocol, header + payload, ip_id)


def play(steps, start=START):
    """Steps as raw IP packets."""
    packets, time = [], start
    for number, step in enumerate(steps):
        time += step.gap
        packets.append(Frame(time, ip_packet(step, number % 65536)))
    return packets


def wrapped(packets, wrap=frames.ethernet):
    return [Frame(time, wrap(data)) for time, data in packets]


def in_turn(packets):
    """IP packets as frames, a millisecond apart."""
    return wrapped((START + number * MILLISECOND, packet) for number, packet in enumerate(packets))


def shifted(packets, nanoseconds):
    return [Frame(time + nanoseconds, data) for time, data in packets]


def edgy_steps():
    """Few conversations, and gaps on, and a nanosecond beside, every threshold."""
    pick = strategies.sampled_from
    gaps = [0, 1, MILLISECOND, 30 * SECOND, *(edge + nudge for edge in EDGES for nudge in (0, -1, 1))]

    def steps_of(conversations):
        step = strategies.builds(
            Step, pick(gaps), pick(conversations), pick([False, True]), pick(FLAGS), pick(SIZES)
        )
        # Repeating a step makes the runs that bulks and the active timeout need.
        runs = strategies.lists(strategies.tuples(step, pick([1, 1, 1, 2, 3, 4, 5])), min_size=1, max_size=25)
        return runs.map(lambda runs: [step for step, times in runs for _ in range(times)])

    return strategies.lists(pick(CONVERSATIONS), min_size=1, max_size=2).flatmap(steps_of)


@cache
def busy_packets(seed, count=1500):
    """Raw IP packets of many conversations, at distinct whole microseconds, with bursts and long silences."""
    rng = Random(seed)
    others = [(TCP, Endpoint(f"10.1.{host}.1", 50000), B) for host in range(12)]
    steps = []
    while len(steps) < count:
        conversation, is_reply = rng.choice(CONVERSATIONS + others), rng.random() < 0.5
        pace = rng.choices([MILLISECOND, SECOND // 2, 3 * SECOND, 28 * SECOND], [60, 25, 12, 3])[0]
        for _ in range(rng.choice([1, 1, 2, 3, 8])):
            gap = rng.randint(1, pace // MICROSECOND) * MICROSECOND
            gap = rng.choice(EDGES) if rng.random() < 0.01 else gap
            flags = rng.choice(FLAGS) if rng.random() < 0.2 else ACK
            steps.append(Step(gap, conversation, is_reply, flags, rng.choice(SIZES)))
            is_reply ^= rng.random() < 0.2
    return play(steps)


def busy(seed, count=1500):
    return wrapped(busy_packets(seed, count))


def steady(count, *, gap=10 * MILLISECOND, start=START, network=1):
    """Ten connections that take turns for the whole capture."""
    conversations = [(TCP, Endpoint(f"10.{network}.0.{host}", 50000), B) for host in range(10)]
    steps = [Step(gap, conversations[n % 10], n % 3 == 2 and n > 10, ACK, n % 90) for n in range(count)]
    return wrapped(play(steps, start))


def tagged(frame, vlan):
    return frame[:12] + b"\x81\0" + vlan.to_bytes(2) + frame[12:]


def one_hop_on(frame):
    """As a router sends an untagged frame on."""
    at = 21 if frame[14] >> 4 == 6 else 22
    return b"\2\0\0\0\0\3\2\0\0\0\0\4" + frame[12:at] + bytes([frame[at] - 1]) + frame[at + 1 :]


def with_copies(capture, delay, copy=bytes):
    return by_time([*capture, *(Frame(time + delay, copy(data)) for time, data in capture)])


def by_time(capture):
    return sorted(capture, key=lambda frame: frame.time)


def is_outbound(frame):
    """One of the two directions, for an untagged Ethernet frame."""
    data = frame.data
    addresses, ports = (data[22:54], data[54:58]) if data[14] >> 4 == 6 else (data[26:34], data[34:38])
    half = len(addresses) // 2
    return addresses[:half] + ports[:2] < addresses[half:] + ports[2:]
