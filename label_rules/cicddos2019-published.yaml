title: CIC-DDoS2019 with its published classes, which are slices of time (to compare with, not to train on)
source: >
  Sharafaldin, Lashkari, Hakak and Ghorbani, 2019. A slice starts at the first row of its published CSV.
  Second-hand: the days' spans and the official windows, from github.com/Awais2805/talos at 51bfaf6.
checked: >
  Gives the published label of every row in the openings of seven CSVs (3,045 rows): NTP, DNS, MSSQL, UDP, SYN
  and TFTP of December, and UDP of November. The other December slices start at the second in which their CSV
  does. Not checked: where any slice ends, and November's edges, so the time between its official windows stays
  unlabelled. WebDDoS is inferred from one capture of that class (github.com/doriguzzi/lucid-ddos at 960ef78).

timezone: America/Halifax  # UTC-3 on the first day, and UTC-4 on the second
covers:
  - {start: 2018-11-03, end: 2018-11-03}
  - {start: 2018-12-01, end: 2018-12-01}
keep_duplicates: true

hosts:
  attacker: 172.16.0.5
  november-victim: 192.168.50.4
  december-victim: 192.168.50.1

classes:
  DrDoS_NTP: Reflection
  DrDoS_DNS: Reflection
  DrDoS_LDAP: Reflection
  DrDoS_MSSQL: Reflection
  DrDoS_NetBIOS: Reflection
  DrDoS_SNMP: Reflection
  DrDoS_SSDP: Reflection
  TFTP: Reflection
  Portmap: Reflection
  NetBIOS: Reflection
  LDAP: Reflection
  MSSQL: Reflection
  DrDoS_UDP: Flood
  UDP: Flood
  UDP-lag: Flood
  Syn: Flood
  WebDDoS: Flood

rules:
  - src: attacker
    dst: november-victim
    reason: Any flow between the two hosts in this slice.
    rules:
      - {id: nov-portmap, label: Portmap, start: 2018-11-03 09:18:16, end: 2018-11-03 09:51}
      - {id: nov-netbios, label: NetBIOS, start: 2018-11-03 10:00, end: 2018-11-03 10:09}
      - {id: nov-ldap, label: LDAP, start: 2018-11-03 10:21, end: 2018-11-03 10:30}
      # UDP.csv opens at 10:42:57 with rows labelled MSSQL.
      - {id: nov-mssql, label: MSSQL, start: 2018-11-03 10:33, end: 2018-11-03 10:42}
      - {id: nov-udp, label: UDP, start: 2018-11-03 10:53, end: 2018-11-03 11:03}
      - {id: nov-udp-lag, label: UDP-lag, start: 2018-11-03 11:14, end: 2018-11-03 11:24}
      - {id: nov-syn, label: Syn, start: 2018-11-03 11:28, end: 2018-11-03}

  - src: attacker
    dst: december-victim
    reason: Any flow between the two hosts in this slice.
    rules:
      - {id: dec-ntp, label: DrDoS_NTP, start: 2018-12-01 09:17:11, end: 2018-12-01 10:51:39.813447}
      - {id: dec-dns, label: DrDoS_DNS, start: 2018-12-01 10:51:39.813448, end: 2018-12-01 11:22:39}
      - {id: dec-ldap, label: DrDoS_LDAP, start: 2018-12-01 11:22:40, end: 2018-12-01 11:32:32.915440}
      - {id: dec-mssql, label: DrDoS_MSSQL, start: 2018-12-01 11:32:32.915441, end: 2018-12-01 11:47:07}
      - {id: dec-netbios, label: DrDoS_NetBIOS, start: 2018-12-01 11:47:08, end: 2018-12-01 12:00:12}
      - {id: dec-snmp, label: DrDoS_SNMP, start: 2018-12-01 12:00:13, end: 2018-12-01 12:23:12}
      - {id: dec-ssdp, label: DrDoS_SSDP, start: 2018-12-01 12:23:13, end: 2018-12-01 12:36:57.628025}
      - {id: dec-udp, label: DrDoS_UDP, start: 2018-12-01 12:36:57.628026, end: 2018-12-01 13:04:44}
      - start: 2018-12-01 13:04:45
        end: 2018-12-01 13:30:30.741450
        rules:
          - {id: dec-web, label: WebDDoS, protocol: tcp, dst_port: 80, reason: Web traffic in the UDP-lag slice.}
          - id: dec-udp-lag
            label: UDP-lag
            where: protocol != tcp
          - {id: dec-udp-lag-tcp, label: UDP-lag, protocol: tcp, where: dst_port != 80}
      - {id: dec-syn, label: Syn, start: 2018-12-01 13:30:30.741451, end: 2018-12-01 13:34:27.403712}
      - {id: dec-tftp, label: TFTP, start: 2018-12-01 13:34:27.403713, end: 2018-12-01}

  - id: between-slices
    label: unknown
    src: attacker
    reason: Every published flow of the attacker is an attack, but no source says which slice this time is in.
