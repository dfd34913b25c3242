"""The columns that each known meter measures itself, as against those that somebody added to its table."""

import re

from flowlab.tables.formats import Format

# CICFlowMeter, its forks and its rewrites spell hundreds of names, all from these words. Those that could
# as well name a label, a time or a counter, as in `flow_type` or `flow_count`, are listed whole.
_CIC_WORD = """(fwd|bwd|forward|backward|total?|tot|totlen|min|max|mean|std|avg|average|var|variance
    |median|mode|cov|skewness|packets?|pkts?|bytes?|byts|b|s|us|per|of|length|len|size|header|hdr|payload|seg
    |segment|data|act|iat|delta(_time)?|duration|active|idle|bulk(_state)?|blk|rate|subflow|sf|init|win|window
    |flags?|count|cnt|counts|percentage|in|fin|syn|rst|psh|ack|urg|cwe|cwr|ece|down|up|ratio|tcp|retrans
    |non|empty)"""
_CIC = rf"""(flow_)?{_CIC_WORD}(_{_CIC_WORD})+|(flow_)?duration|proto|protocol|delta_start|icmp_(type|code)
    |total_(tcp|connection)_flow_time|handshake_(duration|state)"""
_ARGUS = """flgs|proto|dir|state|dur|mean|stddev|sum|min|max|tcprtt|synack|ackdat|trans|runtime|pcr|cause
    |(s|d|src|dst|tot)?(bytes|appbytes?|pkts|load|rate|loss|gap|tos|dsb|ttl|hops|win|jit|jitter|intpkt(act)?
        |tcpb(ase)?|(max|min|mean)pktsz)|ploss"""
_ZEEK = """proto|service|conn_state|history|local_(orig|resp)|missed_bytes|(orig|resp|src|dst)(_ip)?_bytes"""

# By the format's prefix. Its `header` and `categories` count too.
_MEASURED = {
    **dict.fromkeys(("cic", "pycic", "ntl", "rustiflow", "lycos"), _CIC),
    "argus": _ARGUS,
    "botiot": rf"{_ARGUS}|(flgs|proto|state)_number|(tnbp|tnp_p|tnp_per|ar_p|n_in_conn_p|pkts_p_state_p)\w+",
    "unsw": rf"""{_ARGUS}|[sd](inpkt|mean)|trans_depth|response_body_len|is_(ftp_login|sm_ips_ports)
        |ct_(\w+_ltm|srv_src|srv_dst|state_ttl|ftp_cmd|flw_http_mthd)""",
    "nfstream": r"""ip_version|application_(is_guessed|confidence)
        |(bidirectional|src2dst|dst2src)_(bytes|duration_ms|\w+_(ps|piat_ms|packets))""",
    "netflow": r"""l7_proto|(in|out)_bytes|((client|server)_)?tcp_flags|flow_duration_milliseconds
        |duration_(in|out)|(min|max)_(ttl|ip_pkt_len)|(longest|shortest)_flow_pkt|(src_to_dst|dst_to_src)_\w+
        |retransmitted_\w+|num_pkts_\w+_bytes|tcp_win_max_(in|out)|icmp_(ipv4_)?type|dns_(query_type|ttl_answer)
        |ftp_command_ret_code""",
    "nfdump": "[io]byt|bytes|flows",
    "cidds": "bytes|flows|tos",
    "suricata": r"flow_(bytes_to(server|client)|age)|tcp_t[sc]_max_regions|(response_)?icmp_(type|code)",
    "zeek": _ZEEK,
    "toniot": rf"""{_ZEEK}|dns_(qclass|qtype|rcode)|weird_(addl|notice)
        |http_(trans_depth|method|version|(request|response)_body_len|status_code|(orig|resp)_mime_types)""",
    "ciciot": r"""(flow_)?duration|header_length|protocol_type|time_to_live|[sd]?rate|\w+_flag_number
        |(ack|syn|fin|urg|rst)_count|https?|dns|telnet|smtp|ssh|irc|tcp|udp|dhcp|arp|icmp|igmp|ipv|llc
        |tot_(sum|size)|min|max|avg|std|iat|number|magnitu[d]?e|radius|(co)?variance|weight""",
}


def is_measured_by(format: Format, written: str) -> bool:
    """`written` is the column's tidy name, without the format's prefix."""
    pattern = _MEASURED.get(format.prefix)
    is_declared = written in (*format.header.split(), *format.categories.split())
    return is_declared or bool(pattern and re.fullmatch(pattern, written, re.VERBOSE))
