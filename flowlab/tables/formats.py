"""The flow tables of other tools: a declaration each, with column names written tidily.

A column takes one of flowlab's names only if it means the same thing once its unit is converted.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from flowlab.tables.times import Clock, Recording

_SIDES = ("fwd", "bwd")
_STATISTICS = ("mean", "std", "min", "max")
_FLAGS = ("fin", "syn", "rst", "psh", "ack", "urg", "ece")


@dataclass(frozen=True)
class Format:
    meter: str  # the tool that defined the features; files of one meter can be read together
    prefix: str  # goes before a column that has one of our names but not its meaning
    signature: str  # columns that tell this format from those after it in FORMATS
    columns: Mapping[str, str] = field(default_factory=dict)  # ours: "theirs" or "theirs:unit"
    identifiers: str = ""  # other columns that are no model input
    labels: str = ""  # finer or coarser copies of the label
    additions: str = ""  # what the dataset's makers added afterwards
    times: str = ""
    categories: str = ""  # other columns that hold words
    clock: Clock = field(default_factory=Clock)
    timeouts: tuple[float | None, float | None] | None = None  # idle and active, in seconds
    header: str = ""  # for files that come without one
    uses_our_names: bool = False
    empty_label: str | None = None
    lumps_protocols: bool = False  # most protocols are written as 0
    pads_payload: bool = False  # Ethernet padding is counted as payload


def _pairs(text: str) -> dict[str, str]:
    return dict(pair.split("=") for pair in text.split())


def _statistics(ours: str, theirs: str, unit: str = "") -> dict[str, str]:
    """The four statistics under a name; `{}` in both names stands for either direction."""
    return {
        f"{ours.format(side)}_{statistic}": f"{theirs.format(side)}_{statistic}{unit}"
        for side in _SIDES
        for statistic in _STATISTICS
    }


_SHORT_TUPLE = _pairs("src_ip=src_ip src_port=src_port dst_ip=dst_ip dst_port=dst_port protocol=protocol")
_CIC = {
    **_pairs("start_time=timestamp duration=flow_duration:us label=label"),
    **_pairs("bytes_per_s=flow_bytes_s pkts_per_s=flow_packets_s"),
    **_pairs("fwd_pkts_per_s=fwd_packets_s bwd_pkts_per_s=bwd_packets_s"),
    **_pairs("fwd_iat_total=fwd_iat_total:us bwd_iat_total=bwd_iat_total:us"),
    **_statistics("{}_pkt_len", "{}_packet_length"),
    **_statistics("flow_iat", "flow_iat", ":us"),
    **_statistics("{}_iat", "{}_iat", ":us"),
}

CICFLOWMETER_4 = Format(
    meter="CICFlowMeter 4",
    prefix="cic",
    signature="total_fwd_packet total_bwd_packets",
    columns={
        **_CIC,
        **_SHORT_TUPLE,
        **_pairs("fwd_pkt_count=total_fwd_packet fwd_byte_count=total_length_of_fwd_packet"),
        **_pairs("bwd_pkt_count=total_bwd_packets bwd_byte_count=total_length_of_bwd_packet"),
        **{f"{flag}_flag_count": f"{flag}_flag_count" for flag in _FLAGS},
        "cwe_flag_count": "cwr_flag_count",
    },
    identifiers="id flow_id attempted_category",
    clock=Clock(day_first_with_am_pm=True),
    timeouts=(None, 120),
    lumps_protocols=True,
)

# The published files wrap header lengths at 16 bits, and their "initial" backward window is the last one.
CORRECTED_CICFLOWMETER = replace(
    CICFLOWMETER_4,
    meter="corrected CICFlowMeter",
    signature="total_fwd_packet fwd_rst_flags",
    columns={
        **CICFLOWMETER_4.columns,
        **{
            f"{side}_{flag}_flag_count": f"{side}_{flag}_flags"
            for side in _SIDES
            for flag in ("psh", "rst", "urg")
        },
        "fwd_init_win_bytes": "fwd_init_win_bytes",
        **_statistics("pkt_len", "packet_length"),
        **_statistics("idle", "idle", ":us"),
    },
    clock=Clock(zone="UTC"),
)

# In the two original datasets the flag columns are not counts, so they keep their own names.
CICIDS2017 = replace(
    CICFLOWMETER_4,
    meter="CICFlowMeter of CIC-IDS2017",
    signature="total_fwd_packets total_backward_packets",
    columns={
        **_CIC,
        **_pairs("src_ip=source_ip src_port=source_port dst_ip=destination_ip dst_port=destination_port"),
        **_pairs("fwd_pkt_count=total_fwd_packets fwd_byte_count=total_length_of_fwd_packets"),
        **_pairs("bwd_pkt_count=total_backward_packets bwd_byte_count=total_length_of_bwd_packets"),
        "protocol": "protocol",
    },
    clock=Clock(day_first_with_am_pm=True, recording=Recording("2017-07-03", "2017-07-07", "-03:00")),
    pads_payload=True,
)

CICIDS2018 = replace(
    CICFLOWMETER_4,
    meter="CICFlowMeter of CSE-CIC-IDS2018",
    signature="tot_fwd_pkts tot_bwd_pkts",
    columns={
        **_CIC,
        **_SHORT_TUPLE,
        **_pairs("fwd_pkt_count=tot_fwd_pkts fwd_byte_count=totlen_fwd_pkts fwd_pkts_per_s=fwd_pkts_s"),
        **_pairs("bwd_pkt_count=tot_bwd_pkts bwd_byte_count=totlen_bwd_pkts bwd_pkts_per_s=bwd_pkts_s"),
        **_pairs("bytes_per_s=flow_byts_s pkts_per_s=flow_pkts_s"),
        **_pairs("fwd_iat_total=fwd_iat_tot:us bwd_iat_total=bwd_iat_tot:us"),
        **_statistics("{}_pkt_len", "{}_pkt_len"),
    },
    clock=Clock(day_first_with_am_pm=True, recording=Recording("2018-02-14", "2018-03-02", "-04:00")),
)

LYCOS = Format(
    meter="LycoSTand",
    prefix="lycos",
    signature="fwd_pkt_cnt fwd_pkt_len_tot",
    columns={
        **_SHORT_TUPLE,
        **_pairs("src_ip=src_addr dst_ip=dst_addr protocol=ip_prot label=label"),
        **_pairs("start_time=timestamp:us duration=flow_duration:us"),
        **_pairs("fwd_pkt_count=fwd_pkt_cnt fwd_byte_count=fwd_pkt_len_tot fwd_pkts_per_s=fwd_pkt_per_s"),
        **_pairs("bwd_pkt_count=bwd_pkt_cnt bwd_byte_count=bwd_pkt_len_tot bwd_pkts_per_s=bwd_pkt_per_s"),
        **_pairs("fwd_header_bytes=fwd_pkt_hdr_len_tot bwd_header_bytes=bwd_pkt_hdr_len_tot"),
        **_pairs("bytes_per_s=bytes_per_s pkts_per_s=pkt_per_s"),
        **_pairs("cwe_flag_count=flag_cwr bwd_urg_flag_count=bwd_flag_urg"),
        **{f"{flag}_flag_count": f"flag_{flag}" for flag in _FLAGS},
        # Its backward minimum starts from 0, and stays there.
        **{name: name for name in _statistics("{}_pkt_len", "") if name != "bwd_pkt_len_min"},
        **_statistics("pkt_len", "pkt_len"),
        **_statistics("flow_iat", "iat", ":us"),
        **_statistics("{}_iat", "{}_iat", ":us"),
        **_statistics("idle", "idle", ":us"),
    },
    identifiers="flow_id",
    timeouts=(None, 120),
)

# Argus, NFStream and NetFlow count headers among their bytes, so those columns keep their own names.
UNSW_NB15 = Format(
    meter="UNSW-NB15 training and testing sets",
    prefix="unsw",
    signature="spkts dpkts sttl",
    columns=_pairs("duration=dur:s fwd_pkt_count=spkts bwd_pkt_count=dpkts label=attack_cat is_attack=label"),
    identifiers="id",
    categories="proto service state",
)

UNSW_NB15_RAW = replace(
    UNSW_NB15,
    meter="UNSW-NB15 raw files",
    signature="spkts dpkts smeansz",
    columns={
        **UNSW_NB15.columns,
        **_pairs("src_ip=srcip src_port=sport dst_ip=dstip dst_port=dsport protocol=proto"),
        **_pairs("start_time=stime:s end_time=ltime:s"),
    },
    empty_label="Normal",
    header="""srcip sport dstip dsport proto state dur sbytes dbytes sttl dttl sloss dloss service sload dload
    spkts dpkts swin dwin stcpb dtcpb smeansz dmeansz trans_depth res_bdy_len sjit djit stime ltime sintpkt
    dintpkt tcprtt synack ackdat is_sm_ips_ports ct_state_ttl ct_flw_http_mthd is_ftp_login ct_ftp_cmd
    ct_srv_src ct_srv_dst ct_dst_ltm ct_src_ltm ct_src_dport_ltm ct_dst_sport_ltm ct_dst_src_ltm attack_cat
    label""",
)

ARGUS = Format(
    meter="Argus",
    prefix="argus",
    signature="srcaddr dstaddr totpkts",
    columns={
        **_pairs("src_ip=srcaddr src_port=sport dst_ip=dstaddr dst_port=dport protocol=proto label=label"),
        **_pairs("start_time=starttime duration=dur:s"),
        **_pairs("pkt_count=totpkts fwd_pkt_count=srcpkts bwd_pkt_count=dstpkts"),
    },
    identifiers="lasttime srcudata dstudata",
    categories="proto dir state",
)

NFSTREAM = Format(
    meter="NFStream",
    prefix="nfstream",
    signature="bidirectional_packets src2dst_packets",
    columns={
        **_SHORT_TUPLE,
        **_pairs("start_time=bidirectional_first_seen_ms:ms end_time=bidirectional_last_seen_ms:ms"),
        **_pairs("duration=bidirectional_duration_ms:ms pkt_count=bidirectional_packets label=label"),
        **_pairs("fwd_pkt_count=src2dst_packets fwd_rst_flag_count=src2dst_rst_packets"),
        **_pairs("bwd_pkt_count=dst2src_packets bwd_rst_flag_count=dst2src_rst_packets"),
        **_pairs("cwe_flag_count=bidirectional_cwr_packets bwd_urg_flag_count=dst2src_urg_packets"),
        **{f"{flag}_flag_count": f"bidirectional_{flag}_packets" for flag in _FLAGS},
    },
    identifiers="""id expiration_id src_mac src_oui dst_mac dst_oui vlan_id tunnel_id src2dst_first_seen_ms
    src2dst_last_seen_ms dst2src_first_seen_ms dst2src_last_seen_ms requested_server_name client_fingerprint
    server_fingerprint user_agent content_type splt_direction splt_ps splt_piat_ms""",
    categories="application_name application_category_name",
)

NETFLOW = Format(
    meter="nProbe NetFlow",
    prefix="netflow",
    signature="in_pkts out_pkts l7_proto",
    columns={
        **_pairs("src_ip=ipv4_src_addr src_port=l4_src_port dst_ip=ipv4_dst_addr dst_port=l4_dst_port"),
        **_pairs("start_time=flow_start_milliseconds:ms end_time=flow_end_milliseconds:ms protocol=protocol"),
        **_pairs("fwd_pkt_count=in_pkts bwd_pkt_count=out_pkts label=attack is_attack=label"),
    },
    identifiers="dataset",
)

# Zeek takes payload sizes from sequence numbers, which leaves out retransmissions.
ZEEK = Format(
    meter="Zeek",
    prefix="zeek",
    signature="id_orig_h id_resp_h",
    columns={
        **_pairs("src_ip=id_orig_h src_port=id_orig_p dst_ip=id_resp_h dst_port=id_resp_p protocol=proto"),
        **_pairs("start_time=ts duration=duration:s fwd_pkt_count=orig_pkts bwd_pkt_count=resp_pkts"),
        "label": "label",
    },
    identifiers="uid tunnel_parents community_id orig_l2_addr resp_l2_addr detailed_label det_label",
    categories="proto service conn_state history local_orig local_resp",
)

# What `flowlab label` adds to other tools' rows, or keeps of them, is still no input once it is exported.
FLOWLAB = Format(
    meter="flowlab",
    prefix="flowlab",
    signature="fwd_pkt_len_q25 syn_ack_flag_count",
    identifiers="id source_file source_row attempted_category",
    uses_our_names=True,
)
OWN_TABLE = replace(FLOWLAB, meter="unknown", prefix="table", signature="")

FORMATS = (
    FLOWLAB,
    CORRECTED_CICFLOWMETER,
    CICFLOWMETER_4,
    CICIDS2017,
    CICIDS2018,
    LYCOS,
    UNSW_NB15_RAW,
    UNSW_NB15,
    ARGUS,
    NFSTREAM,
    NETFLOW,
    ZEEK,
    OWN_TABLE,
)


def recognise(names: Collection[str]) -> Format:
    return next(each for each in FORMATS if set(each.signature.split()) <= set(names))


def format_of(meter: str) -> Format:
    return next((each for each in FORMATS if each.meter == meter), OWN_TABLE)
