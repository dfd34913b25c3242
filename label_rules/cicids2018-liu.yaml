title: CSE-CIC-IDS2018 by the 70 rules of Liu et al.
source: >
  Liu, Engelen, Lynar, Essam and Joosen, IEEE CNS 2022; the notebooks under Labelling/ in
  github.com/GintsEngelen/CNS2022_Code at f0ce502.
checked: >
  Transcribed from the source, and not run on the dataset's captures or flows.

# Liu et al. first delete "capEC2AMAZ-O4EL3NG-172.31.69 - Copy.24" from the captures of 2 March,
# because it holds the traffic of the day before.

timezone: -04:00  # the testbed's clock; the times below are UTC, as in the source
covers:
  - {start: 2018-02-14, end: 2018-02-16}
  - {start: 2018-02-20, end: 2018-02-23}
  - {start: 2018-02-28, end: 2018-03-02}
timeouts: {idle: 120, active: 120}
keep_duplicates: true

hosts:
  server-1: 172.31.69.25
  server-2: 172.31.69.28
  victim-1: 172.31.69.24
  victim-2: 172.31.69.13
  infiltrator: 13.58.225.34
  web-attacker: 18.218.115.60
  flooders: [18.216.24.42, 18.216.200.189, 18.218.11.51, 18.218.55.126, 18.218.115.60, 18.218.229.235,
             18.219.5.43, 18.219.9.1, 18.219.32.43, 52.14.136.135]
  dropbox-1: [162.125.3.1, 162.125.3.5, 162.125.3.6, 162.125.18.133, 162.125.248.1]
  dropbox-extras-1: [52.84.128.3, 52.85.95.206, 52.85.101.236, 52.85.131.81, 104.16.99.29, 104.16.100.29]
  scanned-1: [172.31.69.1, 172.31.69.4, 172.31.69.5, 172.31.69.6, 172.31.69.7, 172.31.69.8, 172.31.69.9,
              172.31.69.10, 172.31.69.11, 172.31.69.12, 172.31.69.13, 172.31.69.14, 172.31.69.15,
              172.31.69.16, 172.31.69.17, 172.31.69.18, 172.31.69.19, 172.31.69.20, 172.31.69.21,
              172.31.69.22, 172.31.69.23]
  dropbox-2: [162.125.3.1, 162.125.3.6, 162.125.18.133, 162.125.248.1]
  dropbox-extras-2: [13.32.168.125, 52.85.112.72, 104.16.100.29]
  scanned-2: [172.31.69.1, 172.31.69.4, 172.31.69.5, 172.31.69.6, 172.31.69.7, 172.31.69.8, 172.31.69.9,
              172.31.69.10, 172.31.69.11, 172.31.69.12, 172.31.69.14, 172.31.69.15, 172.31.69.16,
              172.31.69.17, 172.31.69.18, 172.31.69.19, 172.31.69.20, 172.31.69.21, 172.31.69.22,
              172.31.69.23, 172.31.69.24]

classes:
  FTP-BruteForce: BruteForce
  SSH-BruteForce: BruteForce
  DoS GoldenEye: {family: DoS, aliases: [DoS attacks-GoldenEye]}
  DoS Slowloris: {family: DoS, aliases: [DoS attacks-Slowloris]}
  DoS Hulk: {family: DoS, aliases: [DoS attacks-Hulk]}
  DDoS-LOIC-HTTP: {family: DDoS, aliases: [DDoS attacks-LOIC-HTTP]}
  DDoS-LOIC-UDP: {family: DDoS, aliases: [DDOS attack-LOIC-UDP]}
  DDoS-HOIC: {family: DDoS, aliases: [DDOS attack-HOIC]}
  Web Attack - SQL: {family: WebAttack, aliases: [SQL Injection]}
  Web Attack - XSS: {family: WebAttack, aliases: [Brute Force -XSS]}
  Web Attack - Brute Force: {family: WebAttack, aliases: [Brute Force -Web]}
  Infiltration - Dropbox Download: Infiltration
  Infiltration - Communication Victim Attacker: Infiltration
  Infiltration - NMAP Portscan: PortScan
  Botnet Ares: {family: Bot, aliases: [Bot]}

# In the source the last matching rule wins, so each attack's rules are listed here in reverse.
rules:
- direction: forward
  rules:
  # Wednesday 14 February
  - label: FTP-BruteForce
    reason: Password guessing that failed, nearly always at a closed port.
    dst: server-1
    rules:
      - id: ftp-bruteforce-02-14-artefact
        attempted: artefact
        start: 2018-02-14 18:01:21.199541Z
        end: 2018-02-14 18:01:21.502585000Z
        src: 13.58.98.64
        dst_port: 21
      - id: ftp-bruteforce-02-14-port-closed
        attempted: port-closed
        start: 2018-02-14 14:33:26Z
        end: 2018-02-14 16:10:31.000000000Z
        src: 18.221.219.4

  - label: SSH-BruteForce
    reason: Password guessing.
    start: 2018-02-14 18:01:50Z
    end: 2018-02-14 19:32:30.000000000Z
    src: 13.58.98.64
    dst: server-1
    dst_port: 22
    rules:
      - {id: ssh-bruteforce-no-payload, attempted: no-payload, where: fwd_byte_count == 0}
      - {id: ssh-bruteforce}

  # Thursday 15 February
  - label: DoS GoldenEye
    reason: Denial of service against the web server.
    start: 2018-02-15 13:27:42Z
    end: 2018-02-15 14:11:45.000000000Z
    src: 18.219.211.138
    dst: server-1
    rules:
      - {id: goldeneye-no-payload, attempted: no-payload, where: fwd_byte_count == 0}
      - id: goldeneye-unresponsive
        attempted: unresponsive
        where: bwd_rst_flag_count == 1 and bwd_byte_count == 0 and duration > 100
      - {id: goldeneye-artefact, attempted: artefact, where: fwd_rst_flag_count > 0 and duration < 5.05}
      - {id: goldeneye, where: fwd_rst_flag_count == 0 or duration >= 5.05}

  - label: DoS Slowloris
    reason: Denial of service against the web server.
    start: 2018-02-15 15:00:12Z
    end: 2018-02-15 15:42:01.000000000Z
    src: 18.217.165.70
    dst: server-1
    rules:
      - {id: slowloris-no-payload, attempted: no-payload, where: fwd_byte_count == 0}
      - {id: slowloris}

  # Friday 16 February
  - label: FTP-BruteForce
    reason: Password guessing that failed, nearly always at a closed port.
    start: 2018-02-16 14:12:14Z
    end: 2018-02-16 15:05:13.000000000Z
    src: 13.59.126.31
    dst: server-1
    rules:
      - {id: ftp-bruteforce-02-16-port-closed, attempted: port-closed}

  - label: DoS Hulk
    reason: Denial of service against the web server.
    start: 2018-02-16 17:45:27Z
    end: 2018-02-16 17:58:23.000000000Z
    src: 18.219.193.20
    dst: server-1
    rules:
      - {id: hulk-no-payload, attempted: no-payload, where: fwd_byte_count == 0}
      - {id: hulk}

  # Tuesday 20 February
  - label: DDoS-LOIC-HTTP
    reason: A flood from ten machines.
    start: 2018-02-20 14:13:54Z
    end: 2018-02-20 15:16:49.000000000Z
    src: flooders
    dst: server-1
    protocol: tcp
    rules:
      - {id: loic-http-no-payload, attempted: no-payload, where: fwd_byte_count == 0}
      - {id: loic-http}

  - label: DDoS-LOIC-UDP
    reason: A flood from ten machines.
    start: 2018-02-20 17:14:17Z
    end: 2018-02-20 17:29:16.000000000Z
    src: flooders
    dst: server-1
    protocol: udp
    rules:
      - id: loic-udp-02-20-unresponsive
        attempted: unresponsive
        src: server-1
        dst: flooders
        protocol: icmp
      - {id: loic-udp-02-20-no-payload, attempted: no-payload, where: fwd_byte_count == 0}
      - {id: loic-udp-02-20}

  # Wednesday 21 February
  - label: DDoS-LOIC-UDP
    reason: A flood from ten machines.
    start: 2018-02-21 14:08:51Z
    end: 2018-02-21 14:43:39.000000000Z
    src: flooders
    dst: server-2
    protocol: udp
    rules:
      - id: loic-udp-02-21-unresponsive
        attempted: unresponsive
        src: server-2
        dst: flooders
        protocol: icmp
      - {id: loic-udp-02-21-no-payload, attempted: no-payload, where: fwd_byte_count == 0}
      - {id: loic-udp-02-21}

  - label: DDoS-HOIC
    reason: A flood from ten machines.
    start: 2018-02-21 18:11:08Z
    end: 2018-02-21 19:05:55.000000000Z
    src: flooders
    dst: server-2
    protocol: tcp
    rules:
      - {id: hoic-no-payload, attempted: no-payload, where: fwd_byte_count == 0}
      - {id: hoic}

  # Thursday 22 February
  - label: Web Attack - SQL
    reason: An attack on the web application.
    start: 2018-02-22 20:16:30.418906Z
    end: 2018-02-22 20:27:56.022793000Z
    src: web-attacker
    dst: server-2
    rules:
      - {id: web-sql-02-22-no-payload, attempted: no-payload, where: fwd_byte_count == 0}
      - id: web-sql-02-22-startup
        attempted: startup
        start: 2018-02-22 20:14:30.169342Z
        end: 2018-02-22 20:14:58.599986000Z
      - {id: web-sql-02-22, where: fwd_byte_count > 0 and bwd_byte_count > 0}

  - label: Web Attack - XSS
    reason: An attack on the web application.
    start: 2018-02-22 17:51:39.783923Z
    end: 2018-02-22 18:29:41.827037000Z
    src: web-attacker
    dst: server-2
    rules:
      - id: web-xss-02-22-no-payload
        attempted: no-payload
        where: fwd_byte_count == 0 and src_port not in [63782, 64144]
      - {id: web-xss-02-22-harmless, attempted: harmless, where: src_port == 64144}
      - {id: web-xss-02-22-startup, attempted: startup, where: src_port == 63782}
      - id: web-xss-02-22
        where: src_port not in [63782, 64144]

  - label: Web Attack - Brute Force
    reason: An attack on the web application.
    start: 2018-02-22 14:17:51.336902Z
    end: 2018-02-22 15:23:59.858533000Z
    src: web-attacker
    dst: server-2
    rules:
      - {id: web-brute-force-02-22-no-payload, attempted: no-payload, where: fwd_byte_count == 0}
      - id: web-brute-force-02-22-startup
        attempted: startup
        start: 2018-02-22 14:13:44.965705Z
        end: 2018-02-22 14:15:47.920399000Z
      - id: web-brute-force-02-22-faulty
        attempted: faulty
        where: fwd_pkt_count <= 20 and fwd_byte_count > 0
      - {id: web-brute-force-02-22, where: fwd_pkt_count > 20}

  # Friday 23 February
  - label: Web Attack - SQL
    reason: An attack on the web application.
    start: 2018-02-23 19:06:32.126122Z
    end: 2018-02-23 19:17:24.947957000Z
    src: web-attacker
    dst: server-2
    rules:
      - {id: web-sql-02-23-no-payload, attempted: no-payload, where: fwd_byte_count == 0}
      - id: web-sql-02-23-startup
        attempted: startup
        start: 2018-02-23 19:05:22.675686Z
        end: 2018-02-23 19:06:27.879296000Z
      - {id: web-sql-02-23, where: fwd_byte_count > 0 and bwd_byte_count > 0}

  - label: Web Attack - XSS
    reason: An attack on the web application.
    start: 2018-02-23 17:01:04.559707Z
    end: 2018-02-23 18:10:28.237472000Z
    src: web-attacker
    dst: server-2
    rules:
      - {id: web-xss-02-23-no-payload, attempted: no-payload, where: fwd_byte_count == 0}
      - {id: web-xss-02-23-startup, attempted: startup, where: src_port == 59173}
      - {id: web-xss-02-23, where: src_port != 59173}

  - label: Web Attack - Brute Force
    reason: An attack on the web application.
    start: 2018-02-23 14:04:30.193975Z
    end: 2018-02-23 15:03:06.406294000Z
    src: web-attacker
    dst: server-2
    rules:
      - {id: web-brute-force-02-23-no-payload, attempted: no-payload, where: fwd_byte_count == 0}
      - id: web-brute-force-02-23-faulty
        attempted: faulty
        where: fwd_pkt_count <= 20 and fwd_byte_count > 0
      - {id: web-brute-force-02-23, where: fwd_pkt_count > 20}

  # Wednesday 28 February
  - label: Infiltration - Dropbox Download
    reason: The victim downloads the malicious file.
    start: 2018-02-28 14:33:24Z
    end: 2018-02-28 14:46:12.000000000Z
    src: victim-1
    dst: dropbox-1
    rules:
      - id: dropbox-02-28-artefact-2
        attempted: artefact
        start: 2018-02-28 17:42:51Z
        end: 2018-02-28 17:43:44.000000000Z
        dst: dropbox-extras-1
      - {id: dropbox-02-28-artefact, attempted: artefact, dst: dropbox-extras-1}
      - id: dropbox-02-28-no-payload-2
        attempted: no-payload
        start: 2018-02-28 17:42:51Z
        end: 2018-02-28 17:43:44.000000000Z
        where: fwd_byte_count == 0
      - {id: dropbox-02-28-no-payload, attempted: no-payload, where: fwd_byte_count == 0}
      - {id: dropbox-02-28-2, start: 2018-02-28 17:42:51Z, end: 2018-02-28 17:43:44.000000000Z}
      - {id: dropbox-02-28}

  - label: Infiltration - Communication Victim Attacker
    reason: The victim calls back to the attacker.
    start: 2018-02-28 14:45:40Z
    end: 2018-02-28 16:08:55.000000000Z
    src: victim-1
    dst: infiltrator
    rules:
      - id: callback-02-28-no-payload-2
        attempted: no-payload
        start: 2018-02-28 17:43:59Z
        end: 2018-02-28 18:40:00.000000000Z
        where: fwd_byte_count == 0
      - {id: callback-02-28-no-payload, attempted: no-payload, where: fwd_byte_count == 0}
      - {id: callback-02-28-2, start: 2018-02-28 17:43:59Z, end: 2018-02-28 18:40:00.000000000Z}
      - {id: callback-02-28}

  - label: Infiltration - NMAP Portscan
    reason: The victim scans its own network.
    start: 2018-02-28 14:46:22Z
    end: 2018-02-28 18:39:00.746247000Z
    src: victim-1
    dst: scanned-1
    rules:
      - {id: portscan-02-28, where: src_port != 68}

  # Thursday 1 March
  - label: Infiltration - Dropbox Download
    reason: The victim downloads the malicious file.
    start: 2018-03-01 13:53:10Z
    end: 2018-03-01 13:59:20.000000000Z
    src: victim-2
    dst: dropbox-2
    rules:
      - id: dropbox-03-01-artefact-2
        attempted: artefact
        start: 2018-03-01 14:03:52Z
        end: 2018-03-01 15:34:14.000000000Z
        dst: dropbox-extras-2
      - {id: dropbox-03-01-artefact, attempted: artefact, dst: dropbox-extras-2}
      - id: dropbox-03-01-no-payload-2
        attempted: no-payload
        start: 2018-03-01 14:03:52Z
        end: 2018-03-01 15:34:14.000000000Z
        where: fwd_byte_count == 0
      - {id: dropbox-03-01-no-payload, attempted: no-payload, where: fwd_byte_count == 0}
      - {id: dropbox-03-01-2, start: 2018-03-01 14:03:52Z, end: 2018-03-01 15:34:14.000000000Z}
      - {id: dropbox-03-01}

  - label: Infiltration - Communication Victim Attacker
    reason: The victim calls back to the attacker.
    start: 2018-03-01 13:57:54Z
    end: 2018-03-01 13:59:05.000000000Z
    src: victim-2
    dst: infiltrator
    rules:
      - id: callback-03-01-no-payload-3
        attempted: no-payload
        start: 2018-03-01 18:18:15Z
        end: 2018-03-01 19:37:21.000000000Z
        where: fwd_byte_count == 0
      - id: callback-03-01-no-payload-2
        attempted: no-payload
        start: 2018-03-01 14:04:35Z
        end: 2018-03-01 18:17:25.000000000Z
        where: fwd_byte_count == 0
      - {id: callback-03-01-no-payload, attempted: no-payload, where: fwd_byte_count == 0}
      - {id: callback-03-01-3, start: 2018-03-01 18:18:15Z, end: 2018-03-01 19:37:21.000000000Z}
      - {id: callback-03-01-2, start: 2018-03-01 14:04:35Z, end: 2018-03-01 18:17:25.000000000Z}
      - {id: callback-03-01}

  - label: Infiltration - NMAP Portscan
    reason: The victim scans its own network.
    start: 2018-03-01 14:09:48.354333Z
    end: 2018-03-01 19:38:12.182726000Z
    src: victim-2
    dst: scanned-2
    rules:
      - {id: portscan-03-01, where: src_port != 68}

  # Friday 2 March
  - label: Botnet Ares
    reason: An Ares bot and its controller.
    start: 2018-03-02 14:13:28Z
    end: 2018-03-02 19:54:52.000000000Z
    rules:
      - id: botnet-no-payload
        attempted: no-payload
        where:
          - (src_ip == 18.219.211.138 or dst_ip == 18.219.211.138)
          - fwd_byte_count == 0
          - bwd_byte_count == 0
      - id: botnet-startup
        attempted: startup
        start: 2018-03-02 19:53:44Z
        where: dst_ip == 18.219.211.138 and fwd_byte_count > 0 and bwd_rst_flag_count > 0
      - {id: botnet, where: src_ip == 18.219.211.138 or dst_ip == 18.219.211.138}
