title: CIC-DDoS2019, corrected by protocol and window; what cannot be told stays unlabelled
source: >
  Sharafaldin, Lashkari, Hakak and Ghorbani, 2019. Second-hand: the official windows, and the time of the DNS
  flood, from github.com/Awais2805/talos at 51bfaf6.
checked: >
  Run on the openings of seven published CSVs (3,045 rows). They confirm the hosts and the clock, that the NTP
  slice opens with web and SSH traffic, and that the TFTP slice opens with the SYN flood. They reach the ends
  of three windows (MSSQL in November, LDAP and SSDP in December) and December's SYN flood. No row checks the
  other windows.

timezone: America/Halifax  # UTC-3 on the first day, and UTC-4 on the second
covers:
  - {start: 2018-11-03, end: 2018-11-03}
  - {start: 2018-12-01, end: 2018-12-01}

hosts:
  attacker: 172.16.0.5  # behind NAT, so it also stands for the outside's ordinary clients
  november-victim: 192.168.50.4
  december-victim: 192.168.50.1

# One name for each attack, where the published files have one for each day.
classes:
  DrDoS_NTP: Reflection
  DrDoS_DNS: Reflection
  DrDoS_LDAP: {family: Reflection, aliases: [LDAP]}
  DrDoS_MSSQL: {family: Reflection, aliases: [MSSQL]}
  DrDoS_NetBIOS: {family: Reflection, aliases: [NetBIOS]}
  DrDoS_SNMP: Reflection
  DrDoS_SSDP: Reflection
  TFTP: Reflection
  Portmap: Reflection
  DrDoS_UDP: {family: Flood, aliases: [UDP]}
  UDP-lag: Flood
  Syn: Flood

rules:
  - src: attacker
    dst: november-victim
    protocol: udp
    reason: UDP between the two hosts in the attack's official window.
    rules:
      - {id: nov-portmap, label: Portmap, start: 2018-11-03 09:43, end: 2018-11-03 09:51}
      - {id: nov-netbios, label: DrDoS_NetBIOS, start: 2018-11-03 10:00, end: 2018-11-03 10:09}
      - {id: nov-ldap, label: DrDoS_LDAP, start: 2018-11-03 10:21, end: 2018-11-03 10:30}
      - {id: nov-mssql, label: DrDoS_MSSQL, start: 2018-11-03 10:33, end: 2018-11-03 10:42}
      - {id: nov-udp, label: DrDoS_UDP, start: 2018-11-03 10:53, end: 2018-11-03 11:03}
      - {id: nov-udp-lag, label: UDP-lag, start: 2018-11-03 11:14, end: 2018-11-03 11:24}

  - src: attacker
    dst: december-victim
    protocol: udp
    reason: UDP between the two hosts in the attack's official window.
    rules:
      - {id: dec-ntp, label: DrDoS_NTP, start: 2018-12-01 10:35, end: 2018-12-01 10:45}
      - id: dec-dns
        label: DrDoS_DNS
        start: 2018-12-01 11:06
        end: 2018-12-01 11:16
        reason: The official window is 10:52 to 11:05, but talos finds the flood here.
      - {id: dec-ldap, label: DrDoS_LDAP, start: 2018-12-01 11:22, end: 2018-12-01 11:32}
      - {id: dec-mssql, label: DrDoS_MSSQL, start: 2018-12-01 11:36, end: 2018-12-01 11:45}
      - {id: dec-netbios, label: DrDoS_NetBIOS, start: 2018-12-01 11:50, end: 2018-12-01 12:00}
      - {id: dec-snmp, label: DrDoS_SNMP, start: 2018-12-01 12:12, end: 2018-12-01 12:23}
      - {id: dec-ssdp, label: DrDoS_SSDP, start: 2018-12-01 12:27, end: 2018-12-01 12:37}
      - {id: dec-udp, label: DrDoS_UDP, start: 2018-12-01 12:45, end: 2018-12-01 13:09}
      - {id: dec-udp-lag, label: UDP-lag, start: 2018-12-01 13:11, end: 2018-12-01 13:15}
      - {id: dec-tftp, label: TFTP, start: 2018-12-01 13:35, end: 2018-12-01 17:15}

  - id: completed-connection
    label: unknown
    src: attacker
    protocol: tcp
    dst_port: [22, 80, 443]
    where: bwd_pkt_count > 0 and ack_flag_count > bwd_pkt_count
    reason: >
      The client acknowledged the server's answer, which a SYN flood never does. Browsers behind the same
      address open spare connections that carry nothing.

  - label: Syn
    src: attacker
    protocol: tcp
    where: fwd_byte_count == 0 and bwd_byte_count == 0
    reason: TCP without payload between the two hosts while the SYN flood runs.
    rules:
      - {id: nov-syn, dst: november-victim, start: 2018-11-03 11:28, end: 2018-11-03 17:35}
      - {id: dec-syn, dst: december-victim, start: 2018-12-01 13:29, end: 2018-12-01 13:34}

  - id: other-attacker-traffic
    label: unknown
    src: attacker
    reason: >
      Floods run on between the windows, and ordinary web and SSH traffic comes from the same address. WebDDoS
      cannot be told from that traffic.
