"""The flow tables of other tools: a declaration each, with column names written tidily.

A column takes one of flowlab's names only if it means the same thing once its unit is converted.
In a signature, `a b | c` asks for both a and b, or else for c, and `a>b` for b right after a. The later
choices are columns that only this meter has: they tell a filtered copy, and one under flowlab's names.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise

from flowlab.tables.times import FormatClock, Recording

_SIDES = ("fwd", "bwd")
_STATISTICS = ("mean", "std", "min", "max")
_FLAGS = ("fin", "syn", "rst", "psh", "ack", "urg", "ece")


@dataclass(frozen=True)
class Format:
    meter: str  # the tool that defined the features; files of one meter can be read together
    prefix: str  # goes before a column that has one of our names but not its meaning
    signature: str  # columns that tell this format from those after it in FORMATS
    columns: Mapping[str, str] = field(default_factory=dict)  # ours: "theirs", "either|or", "theirs:unit"
    identifiers: str = ""  # other columns that are no model input
    labels: str = ""  # finer or coarser copies of the label
    additions: str = ""  # what the dataset's makers added afterwards
    times: str = ""  # other columns that tell when the flow was seen
    categories: str = ""  # other columns that hold words
    clock: FormatClock = field(default_factory=FormatClock)
    timeouts: tuple[float | None, float | None] | None = None  # idle and active, in seconds
    header: str = ""  # for files that come without one
    uses_our_names: bool = False
    empty_label: str | None = None
    spellings: Mapping[str, str] = field(default_factory=dict)  # of classes that it writes in two ways
    no_values: tuple[str, ...] = ()  # what the meter writes in place of a number or a word
    has_one_icmp: bool = False  # ICMPv6 is written as icmp too
    has_dotted_icmp: bool = False  # ICMP's type and code stand in the destination port as 3.1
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
_LOCAL_CLOCK = FormatClock(is_optional=True)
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
    signature="""total_fwd_packet total_bwd_packets | total_fwd_packet total_length_of_fwd_packet
    | fwd_pkt_count fwd_segment_size_avg fwd_act_data_pkts""",
    columns={
        **_CIC,
        **_SHORT_TUPLE,
        **_pairs("fwd_pkt_count=total_fwd_packet fwd_byte_count=total_length_of_fwd_packet"),
        **_pairs("bwd_pkt_count=total_bwd_packets bwd_byte_count=total_length_of_bwd_packet"),
        **{f"{flag}_flag_count": f"{flag}_flag_count" for flag in _FLAGS},
        "cwe_flag_count": "cwr_flag_count",
    },
    identifiers="id flow_id attempted_category",
    clock=FormatClock(day_first_with_am_pm=True),
    timeouts=(None, 120),
    lumps_protocols=True,
)

# The published files wrap header lengths at 16 bits, and their "initial" backward window is the last one.
CORRECTED_CICFLOWMETER = replace(
    CICFLOWMETER_4,
    meter="corrected CICFlowMeter",
    signature="""total_fwd_packet fwd_rst_flags | total_tcp_flow_time
    | fwd_rst_flag_count fwd_segment_size_avg fwd_act_data_pkts""",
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
    clock=FormatClock(zone="UTC"),
)

# In the two original datasets the flag columns are not counts, so they keep their own names.
CICIDS2017 = replace(
    CICFLOWMETER_4,
    meter="CICFlowMeter of CIC-IDS2017",
    signature="""total_fwd_packets total_backward_packets | total_fwd_packets total_length_of_fwd_packets
    | init_win_bytes_forward init_win_bytes_backward | act_data_pkt_fwd min_seg_size_forward""",
    columns={
        **_CIC,
        **_pairs("src_ip=source_ip src_port=source_port dst_ip=destination_ip dst_port=destination_port"),
        **_pairs("fwd_pkt_count=total_fwd_packets fwd_byte_count=total_length_of_fwd_packets"),
        **_pairs("bwd_pkt_count=total_backward_packets bwd_byte_count=total_length_of_bwd_packets"),
        "protocol": "protocol",
    },
    clock=FormatClock(day_first_with_am_pm=True, recording=Recording((2017, 7, 3), (2017, 7, 7), "-03:00")),
    pads_payload=True,
)

# Its two days lie either side of a change of clocks. `Inbound` marks the flows towards the victim.
CICDDOS2019 = replace(
    CICIDS2017,
    meter="CICFlowMeter of CIC-DDoS2019",
    signature="simillarhttp | inbound total_fwd_packets | inbound init_win_bytes_forward",
    additions="simillarhttp inbound",
    categories="simillarhttp",
    clock=FormatClock(recording=Recording((2018, 11, 3), (2018, 12, 1), "America/Halifax", lacks_pm=False)),
)

CICIDS2018 = replace(
    CICFLOWMETER_4,
    meter="CICFlowMeter of CSE-CIC-IDS2018",
    signature="tot_fwd_pkts tot_bwd_pkts | tot_fwd_pkts totlen_fwd_pkts | init_fwd_win_byts subflow_fwd_byts",
    columns={
        **_CIC,
        **_SHORT_TUPLE,
        **_pairs("fwd_pkt_count=tot_fwd_pkts fwd_byte_count=totlen_fwd_pkts fwd_pkts_per_s=fwd_pkts_s"),
        **_pairs("bwd_pkt_count=tot_bwd_pkts bwd_byte_count=totlen_bwd_pkts bwd_pkts_per_s=bwd_pkts_s"),
        **_pairs("bytes_per_s=flow_byts_s pkts_per_s=flow_pkts_s"),
        **_pairs("fwd_iat_total=fwd_iat_tot:us bwd_iat_total=bwd_iat_tot:us"),
        **_statistics("{}_pkt_len", "{}_pkt_len"),
    },
    clock=FormatClock(day_first_with_am_pm=True, recording=Recording((2018, 2, 14), (2018, 3, 2), "-04:00")),
)

# It has the names of CSE-CIC-IDS2018 in another order. Its lengths include headers, and its gaps are 0
# unless there are two of them. Older versions write microseconds, which the check of units finds.
PYTHON_CICFLOWMETER = Format(
    meter="Python cicflowmeter",
    prefix="pycic",
    signature="""bwd_pkts_s>tot_fwd_pkts | flow_duration>flow_byts_s totlen_fwd_pkts
    | totlen_fwd_pkts cwr_flag_count | totlen_fwd_pkts fwd_pkt_count""",
    columns={
        **_SHORT_TUPLE,
        **_pairs("start_time=timestamp duration=flow_duration:s label=label pkts_per_s=flow_pkts_s"),
        **_pairs("fwd_pkt_count=tot_fwd_pkts fwd_pkts_per_s=fwd_pkts_s"),
        **_pairs("bwd_pkt_count=tot_bwd_pkts bwd_pkts_per_s=bwd_pkts_s"),
    },
    clock=_LOCAL_CLOCK,
)

NTLFLOWLYZER = Format(
    meter="NTLFlowLyzer",
    prefix="ntl",
    signature="fwd_packets_count total_payload_bytes | handshake_duration handshake_state delta_start",
    columns={
        **_SHORT_TUPLE,
        **_pairs("start_time=timestamp duration=duration:s label=label pkt_count=packets_count"),
        **_pairs("fwd_pkt_count=fwd_packets_count bwd_pkt_count=bwd_packets_count"),
    },
    labels="activity",
    clock=_LOCAL_CLOCK,
    no_values=("not a complete handshake",),
)

# Its feature sets and versions name the same columns in several ways.
RUSTIFLOW = Format(
    meter="RustiFlow",
    prefix="rustiflow",
    signature="""ip_source port_source ip_destination | flow_expire_cause | flow_end_of_flow_ack
    | source_ip first_timestamp last_timestamp | rustiflow_flow_id""",
    columns={
        **_pairs("src_ip=ip_source|source_ip src_port=port_source|source_port protocol=protocol label=label"),
        **_pairs("dst_ip=ip_destination|destination_ip dst_port=port_destination|destination_port"),
        **_pairs("start_time=first_timestamp|timestamp_first end_time=last_timestamp|timestamp_last"),
        **_pairs("duration=duration|flow_duration_us:us"),
        **_pairs("fwd_pkt_count=fwd_packet_count|fwd_packets bwd_pkt_count=bwd_packet_count|bwd_packets"),
    },
    identifiers="source_port_iana",
    categories="flow_expire_cause destination_port_iana",
    clock=FormatClock(zone="UTC"),
)

LYCOS = Format(
    meter="LycoSTand",
    prefix="lycos",
    signature="fwd_pkt_cnt fwd_pkt_len_tot | fwd_pkt_hdr_len_min fwd_non_empty_pkt_cnt",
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
    signature="spkts dpkts sttl | sttl ct_state_ttl | sttl sbytes smean",
    columns=_pairs("duration=dur:s fwd_pkt_count=spkts bwd_pkt_count=dpkts label=attack_cat is_attack=label"),
    identifiers="id",
    categories="proto service state",
)

UNSW_NB15_RAW = replace(
    UNSW_NB15,
    meter="UNSW-NB15 raw files",
    signature="smeansz",
    columns={
        **UNSW_NB15.columns,
        **_pairs("src_ip=srcip src_port=sport dst_ip=dstip dst_port=dsport protocol=proto"),
        **_pairs("start_time=stime:s end_time=ltime:s"),
    },
    empty_label="Normal",
    spellings={"Backdoors": "Backdoor"},
    header="""srcip sport dstip dsport proto state dur sbytes dbytes sttl dttl sloss dloss service sload dload
    spkts dpkts swin dwin stcpb dtcpb smeansz dmeansz trans_depth res_bdy_len sjit djit stime ltime sintpkt
    dintpkt tcprtt synack ackdat is_sm_ips_ports ct_state_ttl ct_flw_http_mthd is_ftp_login ct_ftp_cmd
    ct_srv_src ct_srv_dst ct_dst_ltm ct_src_ltm ct_src_dport_ltm ct_dst_sport_ltm ct_dst_src_ltm attack_cat
    label""",
)

BOT_IOT = Format(
    meter="Argus of Bot-IoT",
    prefix="botiot",
    signature="pkseqid | saddr daddr flgs | flgs stddev srate | n_in_conn_p_srcip",
    columns={
        **_pairs("src_ip=saddr src_port=sport dst_ip=daddr dst_port=dport protocol=proto"),
        **_pairs("start_time=stime:s end_time=ltime:s duration=dur:s label=category is_attack=attack"),
        **_pairs("pkt_count=pkts fwd_pkt_count=spkts bwd_pkt_count=dpkts"),
    },
    identifiers="pkseqid seq srcid record sco dco",
    labels="subcategory",
    categories="proto flgs state dir",
    header="""pkseqid stime flgs proto saddr sport daddr dport pkts bytes state ltime seq dur mean stddev smac
    dmac sum min max soui doui sco dco spkts dpkts sbytes dbytes rate srate drate attack category
    subcategory""",
)

ARGUS = Format(
    meter="Argus",
    prefix="argus",
    signature="srcaddr dstaddr totpkts | totbytes srcbytes stos",
    columns={
        **_pairs("src_ip=srcaddr src_port=sport dst_ip=dstaddr dst_port=dport protocol=proto label=label"),
        **_pairs("start_time=starttime duration=dur:s"),
        **_pairs("pkt_count=totpkts fwd_pkt_count=srcpkts bwd_pkt_count=dstpkts"),
    },
    identifiers="lasttime srcudata dstudata",
    categories="proto flgs dir state cause",
)

NFSTREAM = Format(
    meter="NFStream",
    prefix="nfstream",
    signature="bidirectional_packets src2dst_packets | bidirectional_bytes src2dst_bytes",
    columns={
        **_SHORT_TUPLE,
        **_pairs("src_mac=src_mac dst_mac=dst_mac"),
        **_pairs("start_time=bidirectional_first_seen_ms:ms end_time=bidirectional_last_seen_ms:ms"),
        **_pairs("duration=bidirectional_duration_ms:ms pkt_count=bidirectional_packets label=label"),
        **_pairs("fwd_pkt_count=src2dst_packets fwd_rst_flag_count=src2dst_rst_packets"),
        **_pairs("bwd_pkt_count=dst2src_packets bwd_rst_flag_count=dst2src_rst_packets"),
        **_pairs("cwe_flag_count=bidirectional_cwr_packets bwd_urg_flag_count=dst2src_urg_packets"),
        **{f"{flag}_flag_count": f"bidirectional_{flag}_packets" for flag in _FLAGS},
    },
    identifiers="""id expiration_id src_oui dst_oui vlan_id tunnel_id src2dst_first_seen_ms
    src2dst_last_seen_ms dst2src_first_seen_ms dst2src_last_seen_ms requested_server_name client_fingerprint
    server_fingerprint user_agent content_type splt_direction splt_ps splt_piat_ms""",
    categories="application_name application_category_name",
)

NETFLOW = Format(
    meter="nProbe NetFlow",
    prefix="netflow",
    signature="in_pkts out_pkts l7_proto | in_bytes out_bytes l7_proto",
    columns={
        **_pairs("src_ip=ipv4_src_addr src_port=l4_src_port dst_ip=ipv4_dst_addr dst_port=l4_dst_port"),
        **_pairs("start_time=flow_start_milliseconds:ms end_time=flow_end_milliseconds:ms protocol=protocol"),
        **_pairs("fwd_pkt_count=in_pkts bwd_pkt_count=out_pkts label=attack is_attack=label"),
    },
    identifiers="dataset",
)

NFDUMP = Format(
    meter="nfdump",
    prefix="nfdump",
    signature="sa da ipkt | flg ibyt | firstseen srcaddr dstaddr",
    columns={
        **_pairs("src_ip=sa|srcaddr src_port=sp|srcport dst_ip=da|dstaddr dst_port=dp|dstport"),
        **_pairs("start_time=ts|firstseen end_time=te|lastseen duration=td|duration:s protocol=pr|proto"),
        **_pairs("pkt_count=packets fwd_pkt_count=ipkt bwd_pkt_count=opkt label=label"),
    },
    identifiers="in out sas das smk dmk nh nhb svln dvln ismc odmc idmc osmc ra eng exid",
    times="tr",
    categories="pr proto flg flags",
    clock=_LOCAL_CLOCK,
    has_dotted_icmp=True,
    header="""ts te td sa da sp dp pr flg fwd stos ipkt ibyt opkt obyt in out sas das smk dmk dtos dir nh nhb
    svln dvln ismc odmc idmc osmc mpls1 mpls2 mpls3 mpls4 mpls5 mpls6 mpls7 mpls8 mpls9 mpls10 cl sl al ra eng
    exid tr""",
)

CIDDS = Format(
    meter="NetFlow of CIDDS",
    prefix="cidds",
    signature="src_ip_addr src_pt | attacktype attackid attackdescription",
    columns={
        **_pairs("src_ip=src_ip_addr src_port=src_pt dst_ip=dst_ip_addr dst_port=dst_pt protocol=proto"),
        **_pairs("start_time=date_first_seen duration=duration:s pkt_count=packets label=class|label"),
    },
    labels="attacktype attackid attackdescription",
    categories="proto flags",
    clock=_LOCAL_CLOCK,
    no_values=("---",),
    has_dotted_icmp=True,
)

# A flow record's `timestamp` is when Suricata wrote it. Its bytes are whole frames.
SURICATA = Format(
    meter="Suricata",
    prefix="suricata",
    signature="flow_pkts_toserver | flow_bytes_toserver",
    columns={
        **_pairs("src_ip=src_ip src_port=src_port dst_ip=dest_ip dst_port=dest_port protocol=proto"),
        **_pairs("start_time=flow_start end_time=flow_end label=label"),
        **_pairs("fwd_pkt_count=flow_pkts_toserver bwd_pkt_count=flow_pkts_toclient"),
    },
    identifiers="event_type host in_iface pcap_cnt pcap_filename parent_id vlan flow_tx_cnt",
    additions="flow_alerted flow_action",
    categories="""proto app_proto flow_state flow_reason tcp_state tcp_tcp_flags tcp_tcp_flags_ts
    tcp_tcp_flags_tc tcp_syn tcp_fin tcp_rst tcp_psh tcp_ack tcp_urg tcp_ecn tcp_cwr""",
)

# Zeek takes payload sizes from sequence numbers, which leaves out retransmissions.
ZEEK = Format(
    meter="Zeek",
    prefix="zeek",
    signature="id_orig_h id_resp_h | orig_ip_bytes conn_state",
    columns={
        **_pairs("src_ip=id_orig_h src_port=id_orig_p dst_ip=id_resp_h dst_port=id_resp_p"),
        **_pairs("start_time=ts duration=duration:s fwd_pkt_count=orig_pkts bwd_pkt_count=resp_pkts"),
        **_pairs("protocol=ip_proto|proto label=label"),
    },
    identifiers="uid tunnel_parents community_id orig_l2_addr resp_l2_addr",
    labels="detailed_label det_label detailedlabel",
    categories="proto service conn_state history local_orig local_resp",
    clock=FormatClock(small_unit="s"),
    has_one_icmp=True,
)

TON_IOT = Format(
    meter="Zeek of ToN-IoT",
    prefix="toniot",
    signature="src_ip_bytes dst_ip_bytes conn_state",
    columns={
        **_SHORT_TUPLE,
        **_pairs("protocol=proto start_time=ts duration=duration:s label=type is_attack=label"),
        **_pairs("fwd_pkt_count=src_pkts bwd_pkt_count=dst_pkts"),
    },
    identifiers="ssl_subject ssl_issuer http_uri http_referrer http_user_agent",
    categories="""proto service conn_state dns_aa dns_rd dns_ra dns_rejected ssl_version ssl_cipher
    ssl_resumed ssl_established weird_name""",
    clock=FormatClock(small_unit="s"),
    no_values=("0.0.0.0",),  # in `src_bytes` of some files
    has_one_icmp=True,
)

# A row averages a window of packets: `Protocol Type` is a mean, and `Duration` is the time to live.
CICIOT2023 = Format(
    meter="CICIoT2023",
    prefix="ciciot",
    signature="protocol_type tot_sum | protocol_type syn_flag_number",
    columns=_pairs("label=label"),
)

_KDD_FEATURES = """duration protocol_type service flag src_bytes dst_bytes land wrong_fragment urgent hot
num_failed_logins logged_in num_compromised root_shell su_attempted num_root num_file_creations num_shells
num_access_files num_outbound_cmds is_host_login is_guest_login count srv_count serror_rate srv_serror_rate
rerror_rate srv_rerror_rate same_srv_rate diff_srv_rate srv_diff_host_rate dst_host_count dst_host_srv_count
dst_host_same_srv_rate dst_host_diff_srv_rate dst_host_same_src_port_rate dst_host_srv_diff_host_rate
dst_host_serror_rate dst_host_srv_serror_rate dst_host_rerror_rate dst_host_srv_rerror_rate"""

# `difficulty` counts the classifiers of the dataset's makers that got the row right.
NSL_KDD = Format(
    meter="KDD",
    prefix="kdd",
    signature="dst_host_srv_count srv_serror_rate",
    columns=_pairs("duration=duration:s protocol=protocol_type label=label|outcome"),
    additions="difficulty difficulty_level level score last_flag",
    categories="protocol_type service flag",
    header=f"{_KDD_FEATURES} label difficulty",
)
KDD_99 = replace(NSL_KDD, header=f"{_KDD_FEATURES} label")

# What `flowlab label` adds to other tools' rows, or keeps of them, is still no input once it is exported.
FLOWLAB = Format(
    meter="flowlab",
    prefix="flowlab",
    signature="""fwd_pkt_len_q25 syn_ack_flag_count | fwd_pkt_len_q25 fwd_pkt_len_q75 fwd_pkt_count
    | syn_ack_flag_count fwd_byte_count | fwd_subflow_pkts fwd_bulk_pkts | connection_id piece""",
    identifiers="id source_file source_row attempted_category idle_timeout active_timeout",
    uses_our_names=True,
)
OWN_TABLE = replace(FLOWLAB, meter="unknown", prefix="table", signature="")

FORMATS = (
    FLOWLAB,
    CORRECTED_CICFLOWMETER,
    CICFLOWMETER_4,
    CICDDOS2019,
    CICIDS2017,
    PYTHON_CICFLOWMETER,
    CICIDS2018,
    LYCOS,
    NTLFLOWLYZER,
    RUSTIFLOW,
    BOT_IOT,
    UNSW_NB15_RAW,
    UNSW_NB15,
    ARGUS,
    NFSTREAM,
    NETFLOW,
    NFDUMP,
    CIDDS,
    SURICATA,
    ZEEK,
    TON_IOT,
    CICIOT2023,
    NSL_KDD,
    KDD_99,
    OWN_TABLE,
)


def recognise(names: Iterable[str]) -> Format:
    """`names` are tidy, and in the file's order."""
    ordered = list(names)
    found = {*ordered, *(f"{first}>{second}" for first, second in pairwise(ordered))}
    return next(
        each for each in FORMATS if any(set(needed.split()) <= found for needed in each.signature.split("|"))
    )


def format_of(meter: str) -> Format:
    return next((each for each in FORMATS if each.meter == meter), OWN_TABLE)
