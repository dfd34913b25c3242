"""IP protocol numbers by name (IANA's Assigned Internet Protocol Numbers, and the spellings of Argus)."""

_FROM_ZERO = """
hopopt icmp igmp ggp ipv4 st tcp cbt egp igp bbn-rcc-mon nvp-ii pup argus emcon xnet chaos udp mux dcn-meas
hmp prm xns-idp trunk-1 trunk-2 leaf-1 leaf-2 rdp irtp iso-tp4 netblt mfe-nsp merit-inp dccp 3pc idpr xtp ddp
idpr-cmtp tp++ il ipv6 sdrp ipv6-route ipv6-frag idrp rsvp gre dsr bna esp ah i-nlsp swipe narp mobile tlsp
skip ipv6-icmp ipv6-nonxt ipv6-opts ? cftp ? sat-expak kryptolan rvd ippc ? sat-mon visa ipcv cpnx cphb wsn
pvp br-sat-mon sun-nd wb-mon wb-expak iso-ip vmtp secure-vmtp vines iptm nsfnet-igp dgp tcf eigrp ospfigp
sprite-rpc larp mtp ax.25 ipip micp scc-sp etherip encap ? gmtp ifmp pnni pim aris scps qnx a/n ipcomp snp
compaq-peer ipx-in-ip vrrp pgm ? l2tp ddx iatp stp srp uti smp sm ptp isis fire crtp crudp sscopmce iplt sps
pipe sctp fc rsvp-e2e-ignore mobility-header udplite mpls-in-ip manet hip shim6 wesp rohc
"""

PROTOCOL_NUMBERS = {name: number for number, name in enumerate(_FROM_ZERO.split()) if name != "?"} | {
    "icmpv6": 58,
    "icmp6": 58,
    "ipv6-no": 59,
    "ospf": 89,
}
WITH_PORTS = tuple(PROTOCOL_NUMBERS[name] for name in ("tcp", "udp", "sctp"))


def protocol_number(text: str) -> int | None:
    """None for a name that stands for no one IP protocol, such as 'arp' or 'unas'."""
    word = text.strip().lower().removesuffix(".0")
    return int(word) if word.isdecimal() and len(word) <= 3 else PROTOCOL_NUMBERS.get(word)
