"""The names that decoders pass to one another: what comes next in a frame, or why it is skipped.

Every decoder checks the frame's length once, before it reads, since compiled code has no bounds checks.
"""

# EtherTypes.
IPV4, IPV6 = 0x0800, 0x86DD
ETHERNET = 0x6558
VLAN_TAGS = (0x8100, 0x88A8, 0x9100, 0x9200)
MPLS_STACKS = (0x8847, 0x8848)
PPPOE, PPP = 0x8864, 0x880B
VN_TAG, BRIDGE_EXTENSION_TAG, BACKBONE_TAG = 0x8926, 0x893F, 0x88E7
FABRIC_PATH, CISCO_METADATA, ARISTA_TIMESTAMP = 0x8903, 0x8909, 0xD28B
ERSPAN_1_OR_2, ERSPAN_3 = 0x88BE, 0x22EB

# Layers that have no EtherType.
ANY_IP, LLC, WIFI, PADDED_WIFI = range(0x10000, 0x10004)

# IP protocols.
ICMP, IP_IN_IP, TCP, UDP, IPV6_IN_IP, GRE, ICMPV6, SCTP = 1, 4, 6, 17, 41, 47, 58, 132

SKIP_REASONS = (
    "not_ip",
    "unknown_link_type",
    "truncated_header",
    "malformed_header",
    "encrypted_wifi",
    "aggregated_wifi",
    "nested_too_deep",
)
# A negative layer is a skip: `~layer` is its reason's place above.
(
    NOT_IP,
    UNKNOWN_LINK_TYPE,
    TRUNCATED,
    MALFORMED,
    ENCRYPTED_WIFI,
    AGGREGATED_WIFI,
    NESTED_TOO_DEEP,
) = (~place for place in range(len(SKIP_REASONS)))
SOUND = 0
RARE = ~len(SKIP_REASONS)  # only the full decoder can read on

Next = tuple[int, int]  # a layer, and its offset in the frame
