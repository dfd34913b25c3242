"""IP protocol numbers by name."""

from contextlib import suppress

from flowlab.base.errors import did_you_mean

WITH_PORTS = (6, 17, 132)  # TCP, UDP and SCTP

# IANA's numbers 0 to 133, spelled as Argus prints them, and so as UNSW-NB15 has them. "?" has no name.
_IN_ORDER = """
    hopopt icmp igmp ggp ipnip st2 tcp cbt egp igp bbn-rcc nvp pup argus emcon xnet chaos udp mux dcn
    hmp prm xns-idp trunk-1 trunk-2 leaf-1 leaf-2 rdp irtp iso-tp4 netblt mfe-nsp merit-inp sep 3pc idpr xtp
    ddp idpr-cmtp tp++ il ipv6 sdrp ipv6-route ipv6-frag idrp rsvp gre mhrp bna esp ah i-nlsp swipe narp
    mobile tlsp skip ipv6-icmp ipv6-no ipv6-opts ? cftp ? sat-expak kryptolan rvd ippc ? sat-mon visa ipcv
    cpnx cphb wsn pvp br-sat-mon sun-nd wb-mon wb-expak iso-ip vmtp secure-vmtp vines ttp nsfnet-igp dgp tcf
    eigrp ospf sprite-rpc larp mtp ax.25 ipip micp aes-sp3-d etherip encap pri-enc gmtp ifmp pnni pim aris
    scps qnx a/n ipcomp snp compaq-peer ipx-n-ip vrrp pgm zero l2tp ddx iatp stp srp uti smp sm ptp isis fire
    crtp crudp sccopmce iplt sps pipe sctp fc
"""
NAMES = {number: name for number, name in enumerate(_IN_ORDER.split()) if name != "?"}
NUMBERS = {name: number for number, name in NAMES.items()}
NUMBERS |= {"dccp": 33, "icmp6": 58, "icmpv6": 58, "udplite": 136}


def protocol_number(text: str) -> int:
    """A name in any case, or a number. Raises ValueError."""
    if text.isdecimal() and len(text) <= 3 and int(text) <= 255:
        return int(text)
    if text.lower() not in NUMBERS:
        cure = did_you_mean(text, ("tcp", "udp", "icmp", "icmpv6", "sctp", "gre", "esp"))
        raise ValueError(f"{text!r} is not a protocol's name, or a number from 0 to 255. {cure}")
    return NUMBERS[text.lower()]


def protocol_or_none(cell: object) -> int | None:
    with suppress(ValueError):
        return protocol_number(str(cell).strip().removesuffix(".0"))
    return None
