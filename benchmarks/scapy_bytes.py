"""python scapy_bytes.py CAPTURE OUT.npy PACKETS: the arrays of `--features bytes`, as a plain Scapy script.

It reads only the first PACKETS packets, handles TCP and UDP over IPv4, and cuts flows by timeouts alone.
"""

import sys
from itertools import islice

import numpy as np
from scapy.all import IP, TCP, UDP, PcapReader

flows, current = [], {}
for packet in islice(PcapReader(sys.argv[1]), int(sys.argv[3])):
    if IP not in packet or not isinstance(segment := packet[IP].payload, TCP | UDP):
        continue
    ip, time = packet[IP], float(packet.time)
    key = ip.proto, frozenset([(ip.src, segment.sport), (ip.dst, segment.dport)])
    start, last, lines = current.get(key, (time, time, None))
    if lines is None or time - last > 30 or time - start > 120:
        start, lines = time, []
        flows.append(lines)
    current[key] = start, time, lines
    if len(lines) < 5:
        size = 4 * ip.ihl + (4 * segment.dataofs if isinstance(segment, TCP) else 8)
        payload = bytes(ip)[size : ip.len]
        ip.src = ip.dst = "0.0.0.0"
        ip.id = ip.ttl = ip.chksum = segment.sport = segment.dport = segment.chksum = 0
        if isinstance(segment, TCP):
            segment.seq = segment.ack = 0
            segment.options = [
                (name, (0, 0) if name == "Timestamp" else value) for name, value in segment.options
            ]
        lines.append(bytes(ip)[:size][:80].ljust(80, b"\0") + payload[:240].ljust(240, b"\0"))
content = b"".join(b"".join(lines).ljust(1600, b"\0") for lines in flows)
np.save(sys.argv[2], np.frombuffer(content, np.uint8).reshape(-1, 5, 320))
