"""The headers before IP.

A frame's first is given by its link type (tcpdump.org/linktypes.html). Ethernet, tags, labels, LLC and PPP
may follow.
"""

from flowlab.kernels.compiled import Array, InFull, helper, inlined
from flowlab.kernels.wire import be16, be32, le16, le32, u8, u16
from flowlab.meter.decode.layers import (
    ANY_IP,
    ARISTA_TIMESTAMP,
    BACKBONE_TAG,
    BRIDGE_EXTENSION_TAG,
    CISCO_METADATA,
    ETHERNET,
    FABRIC_PATH,
    IPV4,
    IPV6,
    LLC,
    MALFORMED,
    MPLS_STACKS,
    NOT_IP,
    PADDED_WIFI,
    PPP,
    PPPOE,
    RARE,
    TRUNCATED,
    UNKNOWN_LINK_TYPE,
    VLAN_TAGS,
    VN_TAG,
    WIFI,
    Next,
)
from flowlab.meter.decode.wifi import radiotap, wifi

LINK_ETHERNET = 1
_LOOPBACKS = (0, 108)
_PPP, _PPP_HDLC, _CISCO_HDLC = 9, 50, 104
_RAW_IP = (12, 14, 101, 228, 229)
_FDDI = 10
_WIFI, _RADIOTAP, _PPI = 105, 127, 192
LINK_COOKED, LINK_COOKED_2 = 113, 276
_NFLOG = 239

_IP_FAMILIES = (2, 10, 23, 24, 28, 30)  # AF_INET, and AF_INET6 on Linux, Windows and the BSDs
_COOKED_ETHERNET, _COOKED_LLC = 3, 4
_RADIOTAP_DEVICE = 803
_NFLOG_PAYLOAD = 9
_FDDI_HEADER, _FDDI_LLC = 13, 0x50


@helper
def open_link(frame: Array, link: int, big_endian: bool) -> Next:
    at = 0
    if link == _PPI:  # metadata, then a frame of the link type that it names
        if len(frame) < 8:
            return TRUNCATED, at
        link, at = le32(frame, 4), le16(frame, 2)
    if link == LINK_ETHERNET:
        return ETHERNET, at
    if link in _RAW_IP:
        return ANY_IP, at
    if link == _WIFI:
        return WIFI, at
    if link == _RADIOTAP:
        return radiotap(frame, at)
    if link in (LINK_COOKED, LINK_COOKED_2):
        return _cooked(frame, at, link)
    if link in _LOOPBACKS:
        return _loopback(frame, at)
    if link in (_PPP, _PPP_HDLC, _CISCO_HDLC):
        return _serial(frame, at, link)
    if link == _FDDI:
        return _fddi(frame, at)
    if link == _NFLOG:
        return _nflog(frame, at, big_endian)
    return UNKNOWN_LINK_TYPE, at


@helper
def _cooked(frame: Array, at: int, link: int) -> Next:
    device_at, protocol_at, end = (at + 2, at + 14, at + 16) if link == LINK_COOKED else (at + 8, at, at + 20)
    if end > len(frame):
        return TRUNCATED, at
    if be16(frame, device_at) == _RADIOTAP_DEVICE:
        return radiotap(frame, end)
    protocol = be16(frame, protocol_at)
    return LLC if protocol == _COOKED_LLC else ETHERNET if protocol == _COOKED_ETHERNET else protocol, end


@helper
def _loopback(frame: Array, at: int) -> Next:
    if at + 4 > len(frame):
        return TRUNCATED, at
    family = min(le32(frame, at), be32(frame, at))  # in the capturing host's byte order
    return ANY_IP if family in _IP_FAMILIES else NOT_IP, at + 4


@helper
def _serial(frame: Array, at: int, link: int) -> Next:
    if at + 4 > len(frame):
        return TRUNCATED, at
    if link == _CISCO_HDLC or u8(frame, at) in (0x0F, 0x8F):  # Cisco's unicast and multicast addresses
        return be16(frame, at + 2), at + 4
    return PPP, at


@helper
def _fddi(frame: Array, at: int) -> Next:
    """Frame control and two addresses (RFC 1390). Only asynchronous LLC frames carry IP."""
    if at + _FDDI_HEADER > len(frame):
        return TRUNCATED, at
    return LLC if u8(frame, at) & 0xF0 == _FDDI_LLC else NOT_IP, at + _FDDI_HEADER


@helper
def _nflog(frame: Array, at: int, big_endian: bool) -> Next:
    at += 4
    while at + 4 <= len(frame):
        length = u16(frame, at, big_endian)
        if length < 4:
            return MALFORMED, at
        if u16(frame, at + 2, big_endian) == _NFLOG_PAYLOAD:
            return ANY_IP, at + 4
        at += (length + 3) & ~3
    return NOT_IP if at == len(frame) else TRUNCATED, at


_LAN_CHATTER = (0x0806, 0x8809, 0x888E, 0x88CC, 0x890D, 0x893A, 0x9000)  # ARP, LLDP, EAPOL and their like
_LONGEST_802_3_PAYLOAD = 1500
_SNAP, _LLC_IP = 0xAAAA03, 0x060603
_PPP_ADDRESS_AND_CONTROL = 0xFF03
_PPP_IPV4, _PPP_IPV6, _PPP_MPLS = 0x21, 0x57, 0x0281


@inlined
def find_ip(frame: Array, layer: int, at: int, network: int, in_full: InFull) -> tuple[int, int, int]:
    """Step over headers until IPv4, IPv6 or a reason to skip, and add their tags to the network.

    Each step moves on, so this ends.
    """
    while layer >= 0 and layer != IPV4 and layer != IPV6:
        if layer == ETHERNET:
            layer, at = _ether_type(frame, at + 12)
        elif layer in VLAN_TAGS:
            network = within(network, be16(frame, at) & 0xFFF if at + 4 <= len(frame) else 0)
            layer, at = _ether_type(frame, at + 2)
        elif layer == LLC:
            layer, at = _llc(frame, at)
        elif in_full is None:
            layer = NOT_IP if layer in _LAN_CHATTER else RARE
        else:
            if layer == BACKBONE_TAG and at + 4 <= len(frame):
                network = within(network, be32(frame, at) & 0xFFFFFF)
            layer, at = _step(frame, layer, at)
    return layer, at, network


@inlined
def within(network: int, number: int) -> int:
    """The network of this number inside another, in 31 bits. The number 0 is none, as in a priority tag."""
    return (network * 0x3779B1 + number) % (2**31 - 1) if number else network


@helper
def _step(frame: Array, layer: int, at: int) -> Next:
    if layer == ANY_IP:
        return _ip_by_version(frame, at)
    if layer in MPLS_STACKS:
        return _mpls(frame, at)
    if layer == PPPOE:
        return PPP, at + 6
    if layer == PPP:
        return _ppp(frame, at)
    if layer in (WIFI, PADDED_WIFI):
        return wifi(frame, at, layer == PADDED_WIFI)
    if layer == VN_TAG:
        return _ether_type(frame, at + 4)
    if layer in (BRIDGE_EXTENSION_TAG, CISCO_METADATA):
        return _ether_type(frame, at + 6)
    if layer == BACKBONE_TAG:
        return ETHERNET, at + 4
    if layer == FABRIC_PATH:
        return ETHERNET, at + 2
    if layer == ARISTA_TIMESTAMP and at + 4 <= len(frame):  # of 64 or 48 bits
        return _ether_type(frame, at + (12 if u8(frame, at + 3) >> 4 == 1 else 10))
    return NOT_IP, at


@inlined
def _ether_type(frame: Array, at: int) -> Next:
    if at + 2 > len(frame):
        return TRUNCATED, at
    kind = be16(frame, at)
    return LLC if kind <= _LONGEST_802_3_PAYLOAD else kind, at + 2


@helper
def _ip_by_version(frame: Array, at: int) -> Next:
    if at >= len(frame):
        return TRUNCATED, at
    version = u8(frame, at) >> 4
    return IPV4 if version == 4 else IPV6 if version == 6 else NOT_IP, at


@helper
def _mpls(frame: Array, at: int) -> Next:
    if at + 5 > len(frame):
        return TRUNCATED, at
    if not u8(frame, at + 2) & 1:  # not yet the bottom of the stack
        return MPLS_STACKS[0], at + 4
    if u8(frame, at + 4) >> 4 in (4, 6):
        return ANY_IP, at + 4
    # An Ethernet pseudowire. Its control word (RFC 4385) is optional, and starts with zeros as addresses may.
    has_no_control_word = at + 18 <= len(frame) and be16(frame, at + 16) in (IPV4, IPV6)
    return ETHERNET, at + 4 if has_no_control_word or u8(frame, at + 4) >> 4 else at + 8


@helper
def _llc(frame: Array, at: int) -> Next:
    if at + 3 > len(frame):
        return TRUNCATED, at
    start = be16(frame, at) << 8 | u8(frame, at + 2)
    if start == _LLC_IP:
        return IPV4, at + 3
    if start != _SNAP:
        return NOT_IP, at
    if at + 8 > len(frame):
        return TRUNCATED, at
    organisation = be32(frame, at + 2) & 0xFFFFFF
    return be16(frame, at + 6) if organisation in (0, 0xF8) else NOT_IP, at + 8  # RFC 1042 and 802.1H


@helper
def _ppp(frame: Array, at: int) -> Next:
    if at + 4 > len(frame):
        return TRUNCATED, at
    if be16(frame, at) == _PPP_ADDRESS_AND_CONTROL:
        at += 2
    is_compressed = u8(frame, at) & 1
    protocol, at = (u8(frame, at), at + 1) if is_compressed else (be16(frame, at), at + 2)
    if protocol in (_PPP_IPV4, _PPP_IPV6):
        return ANY_IP, at
    return MPLS_STACKS[0] if protocol == _PPP_MPLS else NOT_IP, at
