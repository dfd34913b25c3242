"""Frames of an undamaged pcap or pcapng file. dpkt's readers round times and hide the wire length."""

import gzip
import struct
from fractions import Fraction
from typing import NamedTuple

SECOND = 10**9


class Record(NamedTuple):
    time: int
    link: int
    data: bytes
    wire_length: int


def read(path):
    content = path.read_bytes()
    if content.startswith(b"\x1f\x8b"):
        content = gzip.decompress(content)
    return list(_pcapng(content) if content.startswith(b"\n\r\r\n") else _pcap(content))


def _pcap(content):
    order = ">" if content[0] == 0xA1 else "<"
    magic, link = struct.unpack_from(order + "I16xI", content)
    tick, header = {0xA1B2C3D4: (1000, 16), 0xA1B23C4D: (1, 16), 0xA1B2CD34: (1000, 24)}[magic]
    at = 24
    while at + header <= len(content):
        seconds, ticks, kept, wire_length = struct.unpack_from(order + "IIII", content, at)
        at += header + kept
        if at <= len(content):
            yield Record(seconds * SECOND + ticks * tick, link & 0xFFFF, content[at - kept : at], wire_length)


def _pcapng(content):
    at = time = 0
    while at < len(content):
        if content.startswith(b"\n\r\r\n", at):
            order, interfaces = ">" if content[at + 8] == 0x1A else "<", []
        kind, size = struct.unpack_from(order + "II", content, at)
        body = content[at + 8 : at + size - 4]
        at += size
        if kind == 1:
            interfaces.append(_interface(body, order))
        elif kind == 3:
            (wire_length,) = struct.unpack_from(order + "I", body)
            yield Record(time, interfaces[0][0], body[4 : 4 + wire_length], wire_length)
        elif kind == 6:
            number, high, low, kept, wire_length = struct.unpack_from(order + "IIIII", body)
            link, tick, offset = interfaces[number]
            time = int(((high << 32 | low) * tick + offset) * SECOND)
            yield Record(time, link, body[20 : 20 + kept], wire_length)


def _interface(body, order):
    tick, offset, at = Fraction(1, 10**6), 0, 8
    while at < len(body):
        code, size = struct.unpack_from(order + "HH", body, at)
        if code == 9:
            tick = Fraction(1, (2 if body[at + 4] & 0x80 else 10) ** (body[at + 4] & 0x7F))
        elif code == 14:
            (offset,) = struct.unpack_from(order + "q", body, at + 4)
        at += 4 + size + -size % 4
    return struct.unpack_from(order + "H", body)[0], tick, offset
