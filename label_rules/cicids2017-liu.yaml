title: CIC-IDS2017 by the 51 rules of Liu et al.
source: >
  Liu, Engelen, Lynar, Essam and Joosen, IEEE CNS 2022; the notebooks under Labelling/ in
  github.com/GintsEngelen/CNS2022_Code at f0ce502.
checked: >
  Gives the published label of every row in a sample of 21,786 rows of the improved CSVs. The sample holds
  no attempted rows, so it shows that those rules do not fire wrongly, and not that they fire.

timezone: -03:00  # the testbed's clock; the times below are UTC, as in the source
covers: {start: 2017-07-03, end: 2017-07-07}
timeouts: {idle: 120, active: 120}
keep_duplicates: true

hosts:
  attacker: 172.16.0.1
  attacker-public: 205.174.165.73
  server: 192.168.10.50
  ubuntu: 192.168.10.51
  vista: 192.168.10.8
  mac: 192.168.10.25
  scanned: [192.168.10.5, 192.168.10.9, 192.168.10.12, 192.168.10.14, 192.168.10.15, 192.168.10.16,
            192.168.10.17, 192.168.10.19, 192.168.10.25, 192.168.10.50, 192.168.10.51]
  bots: [192.168.10.5, 192.168.10.8, 192.168.10.9, 192.168.10.14, 192.168.10.15]

classes:
  FTP-Patator: BruteForce
  SSH-Patator: BruteForce
  DoS Slowloris: DoS
  DoS Slowhttptest: DoS
  DoS Hulk: DoS
  DoS GoldenEye: DoS
  Heartbleed: Heartbleed
  Web Attack - Brute Force: WebAttack
  Web Attack - XSS: WebAttack
  Web Attack - SQL Injection: WebAttack
  Infiltration: Infiltration
  Infiltration - Portscan: PortScan
  Portscan: PortScan
  Botnet: {family: Bot, aliases: [Bot]}
  DDoS: DDoS

# In the source the last matching rule wins, so each attack's rules are listed here in reverse.
rules:
- direction: forward
  rules:
  # Tuesday 4 July
  - label: FTP-Patator
    reason: Password guessing with Patator.
    start: 2017-07-04 12:17:52.838272Z
    end: 2017-07-04 13:20:16.931403000Z
    src: attacker
    dst: server
    dst_port: 21
    rules:
      - {id: ftp-patator-startup, attempted: startup, src_port: 52108}
      - {id: ftp-patator-no-payload, attempted: no-payload, where: fwd_byte_count == 0}
      - {id: ftp-patator}

  - label: SSH-Patator
    reason: Password guessing with Patator.
    start: 2017-07-04 17:09:01.049616Z
    end: 2017-07-04 19:04:19.018486000Z
    src: attacker
    dst: server
    dst_port: 22
    rules:
      - {id: ssh-patator-harmless, attempted: harmless, where: fwd_byte_count <= 32 and bwd_byte_count == 0}
      - {id: ssh-patator-no-payload, attempted: no-payload, where: fwd_byte_count == 0}
      - {id: ssh-patator}

  # Wednesday 5 July
  - label: DoS Slowloris
    reason: Denial of service against the web server.
    start: 2017-07-05 12:48:54.539220Z
    end: 2017-07-05 13:11:18.500956000Z
    src: attacker
    dst: server
    dst_port: 80
    rules:
      - {id: slowloris-artefact, attempted: artefact, src_port: 54114}
      - id: slowloris-unresponsive
        attempted: unresponsive
        src: server
        dst: attacker
        src_port: 80
        dst_port: any
        where: dst_port not in [33358, 33360, 33362, 54114] and bwd_byte_count == 0 and duration >= 0.1998
      - id: slowloris-no-payload
        attempted: no-payload
        where: fwd_byte_count == 0 and src_port not in [33358, 33360, 33362, 54114]
      - {id: slowloris-startup, attempted: startup, src_port: [33358, 33360, 33362]}
      - id: slowloris
        where: src_port not in [33358, 33360, 33362, 54114]
      - id: slowloris-faulty
        attempted: faulty
        start: 2017-07-05 12:48:46.211817Z
        end: 2017-07-05 12:48:47.000000000Z

  - label: DoS Slowhttptest
    reason: Denial of service against the web server.
    start: 2017-07-05 13:15:37.936810Z
    end: 2017-07-05 13:37:49.331517000Z
    src: attacker
    dst: server
    dst_port: 80
    rules:
      - {id: slowhttptest-artefact, attempted: artefact, src_port: 37670}
      - id: slowhttptest-unresponsive
        attempted: unresponsive
        where:
          - src_port not in [33372, 37670]
          - fwd_byte_count == 0
          - duration >= 0.199984
          - bwd_pkt_count == 0
      - id: slowhttptest-no-payload
        attempted: no-payload
        where: fwd_byte_count == 0 and src_port not in [33372, 37670]
      - {id: slowhttptest-startup, attempted: startup, src_port: 33372}
      - {id: slowhttptest, where: src_port != 33372}

  - label: DoS Hulk
    reason: Denial of service against the web server.
    start: 2017-07-05 13:43:23.194704Z
    end: 2017-07-05 13:44:59.999999999Z
    src: attacker
    dst: server
    dst_port: 80
    rules:
      - id: hulk-harmless
        attempted: harmless
        end: 2017-07-05 14:07:21.326171000Z
        where: src_port not in [48678, 43664] and fwd_byte_count > 0 and fwd_byte_count < 282
      - id: hulk-no-payload
        attempted: no-payload
        end: 2017-07-05 14:07:21.326171000Z
        where: fwd_byte_count == 0 and src_port not in [48678, 43664]
      - {id: hulk-2, start: 2017-07-05 13:45:00Z, end: 2017-07-05 14:07:21.326171000Z}
      - {id: hulk-artefact, attempted: artefact, src_port: [48678, 43664]}
      - id: hulk
        where: src_port not in [48678, 43664]

  - label: DoS GoldenEye
    reason: Denial of service against the web server.
    start: 2017-07-05 14:10:03.231753Z
    end: 2017-07-05 14:20:08.915718000Z
    src: attacker
    dst: server
    dst_port: 80
    rules:
      - {id: goldeneye-no-payload, attempted: no-payload, where: fwd_byte_count == 0}
      - {id: goldeneye}

  - label: Heartbleed
    reason: The one connection that read the server's memory.
    start: 2017-07-05 18:12:15.650811Z
    end: 2017-07-05 18:32:43.294455000Z
    src: attacker
    dst: ubuntu
    src_port: 45022
    dst_port: 444
    rules:
      - {id: heartbleed-no-payload, attempted: no-payload, where: fwd_byte_count == 0}
      - {id: heartbleed}

  # Thursday 6 July
  - label: Web Attack - Brute Force
    reason: An attack on the web application.
    start: 2017-07-06 12:19:27.660566Z
    end: 2017-07-06 13:00:11.622209000Z
    src: attacker
    dst: server
    dst_port: 80
    rules:
      - id: web-brute-force-artefact
        attempted: artefact
        where: fwd_byte_count > 0 and src_port != 44464 and fwd_pkt_count == 5 and bwd_pkt_count == 5
      - id: web-brute-force-no-payload
        attempted: no-payload
        where: fwd_byte_count == 0 and not (fwd_pkt_count > 20 or src_port == 44464)
      - {id: web-brute-force, where: fwd_pkt_count > 20 or src_port == 44464}
      - id: web-brute-force-startup
        attempted: startup
        start: 2017-07-06 12:15:54.880049Z
        end: 2017-07-06 12:18:51.179279000Z

  - label: Web Attack - XSS
    reason: An attack on the web application.
    start: 2017-07-06 13:15:35.283859Z
    end: 2017-07-06 13:35:21.341704000Z
    src: attacker
    dst: server
    dst_port: 80
    rules:
      - id: web-xss-startup
        attempted: startup
        where:
          - src_port not in [36180, 36182, 36184, 36186, 36188, 36190]
          - fwd_byte_count > 0
          - fwd_pkt_count < 150
      - id: web-xss-no-payload
        attempted: no-payload
        where: fwd_byte_count == 0 and src_port not in [36180, 36182, 36184, 36186, 36188, 36190]
      - id: web-xss
        where: src_port not in [36180, 36182, 36184, 36186, 36188, 36190] and fwd_pkt_count >= 150

  - label: Web Attack - SQL Injection
    reason: An attack on the web application.
    start: 2017-07-06 13:35:27.852814Z
    end: 2017-07-06 13:35:45.720612000Z
    src: attacker
    dst: server
    dst_port: 80
    rules:
      - {id: web-sql-injection-no-payload, attempted: no-payload, where: fwd_byte_count == 0}
      - id: web-sql-injection
        start: 2017-07-06 13:35:45.732950Z
        end: 2017-07-06 13:42:55.320284000Z
        where: src_port not in [36180, 36182, 36184, 36186, 36188]
      - {id: web-sql-injection-startup, attempted: startup, src_port: [36180, 36182, 36184, 36186, 36188]}

  - label: Infiltration
    reason: A victim calls back to the attacker.
    start: 2017-07-06 17:19:02.547210Z
    end: 2017-07-06 18:46:09.364731000Z
    src: vista
    dst: attacker-public
    rules:
      - id: infiltration-no-payload-2
        attempted: no-payload
        start: 2017-07-06 17:53:36.453990Z
        end: 2017-07-06 20:02:19.347892000Z
        src: mac
        where: fwd_byte_count == 0
      - {id: infiltration-2, start: 2017-07-06 17:53:36.453990Z, end: 2017-07-06 20:02:19.347892000Z, src: mac}
      - id: infiltration-startup
        attempted: startup
        start: 2017-07-06 17:13:48.830533Z
        end: 2017-07-06 17:15:01.251276000Z
        src: 192.168.10.9
      - {id: infiltration-no-payload, attempted: no-payload, where: fwd_byte_count == 0}
      - {id: infiltration}

  - label: Infiltration - Portscan
    reason: A scan during the infiltration.
    src: vista
    rules:
      - id: infiltration-portscan-3
        start: 2017-07-06 18:05:14.425162Z
        end: 2017-07-06 18:46:04.331875000Z
        dst: scanned
        where:
          - not (fwd_pkt_len_max == 408 and dst_ip == server)
          - not (fwd_byte_count in [176, 20514] and dst_ip == server)
      - id: infiltration-portscan-2
        start: 2017-07-06 17:33:30.884008Z
        end: 2017-07-06 17:34:04.285175000Z
        dst: 192.168.10.5
      - id: infiltration-portscan
        start: 2017-07-06 17:00:31.706755Z
        end: 2017-07-06 17:00:45.728887000Z
        src: attacker
        dst: ubuntu
        where: src_port == 50122 or src_port == 50133

  # Friday 7 July
  - label: Portscan
    reason: Nmap scans, with the firewall on and then off.
    src: attacker
    dst: server
    rules:
      - {id: portscan-2, start: 2017-07-07 17:51:45.450532Z, end: 2017-07-07 18:24:01.699238000Z}
      - {id: portscan, start: 2017-07-07 16:55:32.117090Z, end: 2017-07-07 17:19:08.582083000Z}

  - label: Botnet
    reason: An Ares bot calls its controller.
    start: 2017-07-07 13:04:13.990571Z
    end: 2017-07-07 14:02:02.903736000Z
    src: bots
    dst: attacker-public
    rules:
      - id: botnet-port-closed
        attempted: port-closed
        start: 2017-07-07 14:03:00Z
        end: 2017-07-07 20:01:24.606663000Z
      - {id: botnet-no-payload, attempted: no-payload, where: fwd_byte_count == 0}
      - {id: botnet}

  - label: DDoS
    reason: A flood from LOIC.
    start: 2017-07-07 18:56:31.796937Z
    end: 2017-07-07 19:16:12.216560000Z
    src: attacker
    dst: server
    rules:
      - {id: ddos-no-payload, attempted: no-payload, where: fwd_byte_count == 0}
      - {id: ddos}
