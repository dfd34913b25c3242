title: CIC-IDS2017 in 15 classes, with the five corrections of Xin et al.
source: >
  Corrections and classes: Xin, Goseland and Rahouti, "Multi-Class, Multi-Tier Network Intrusion Detection",
  arXiv 2609.36039. Windows and attempts: Liu, Engelen, Lynar, Essam and Joosen, IEEE CNS 2022,
  github.com/GintsEngelen/CNS2022_Code at f0ce502.
checked: >
  Every attack row in a sample of 21,786 rows of Liu et al.'s improved CSVs gets its class, and none is
  marked attempted. The sample holds no attempted rows.

timezone: -03:00  # the testbed's clock; the times below are UTC, as Liu et al. give them
covers: {start: 2017-07-03, end: 2017-07-07}
timeouts: {idle: 30, active: 120}

hosts:
  attacker: 172.16.0.1  # correction 1: the firewall's inner address, which is all that the capture shows
  attacker-public: 205.174.165.73  # seen only when a victim connects out
  server: 192.168.10.50
  ubuntu: 192.168.10.51
  vista: 192.168.10.8
  mac: 192.168.10.25
  bots: [192.168.10.5, 192.168.10.8, 192.168.10.9, 192.168.10.14, 192.168.10.15]
  scanned: [192.168.10.5, 192.168.10.9, 192.168.10.12, 192.168.10.14, 192.168.10.15, 192.168.10.16,
            192.168.10.17, 192.168.10.19, mac, server, ubuntu]

classes:
  FTP-Patator: BruteForce
  SSH-Patator: BruteForce
  DoS slowloris: DoS
  DoS Slowhttptest: DoS
  DoS Hulk: DoS
  DoS GoldenEye: DoS
  Heartbleed: Heartbleed
  Web Attack - Brute Force: WebAttack
  Web Attack - XSS: WebAttack
  Web Attack - SQL Injection: WebAttack
  Infiltration: Infiltration
  PortScan: {family: PortScan, aliases: [Infiltration - Portscan]}
  Bot: {family: Bot, aliases: [Botnet]}
  DDoS: DDoS

rules:
  # Tuesday. Correction 2: Patator has no port test.
  - label: FTP-Patator
    start: 2017-07-04 12:17:52.838272Z
    end: 2017-07-04 13:20:16.931403000Z
    src: attacker
    dst: server
    reason: Password guessing with Patator.
    rules:
      - {id: ftp-patator-startup, attempted: startup, src_port: 52108, dst_port: 21}
      - id: ftp-patator-empty
        <<: &empty
          attempted: no-payload
          where: piece == 0 and fwd_byte_count == 0
          reason: The connection's first flow has no payload from the source.
      - {id: ftp-patator}

  - label: SSH-Patator
    start: 2017-07-04 17:09:01.049616Z
    end: 2017-07-04 19:04:19.018486000Z
    src: attacker
    dst: server
    reason: Password guessing with Patator.
    rules:
      - {id: ssh-patator-empty, <<: *empty}
      - id: ssh-patator-unanswered
        attempted: harmless
        dst_port: 22
        where: fwd_byte_count > 0 and fwd_byte_count <= 32 and bwd_byte_count == 0
        reason: At most a banner was sent, and the server did not answer.
      - {id: ssh-patator}

  # Wednesday
  - src: attacker
    dst: server
    dst_port: 80
    reason: Denial of service against the web server.
    rules:
      - label: DoS slowloris
        start: 2017-07-05 12:48:46.211817Z
        end: 2017-07-05 13:11:18.500956000Z
        rules:
          - {id: slowloris-false-start, attempted: faulty, end: 2017-07-05 12:48:47.000000000Z}
          - {id: slowloris-empty, <<: *empty}
          - {id: slowloris}
      - label: DoS Slowhttptest
        start: 2017-07-05 13:15:37.936810Z
        end: 2017-07-05 13:37:49.331517000Z
        rules: [{id: slowhttptest-empty, <<: *empty}, {id: slowhttptest}]
      - label: DoS Hulk
        start: 2017-07-05 13:43:23.194704Z
        end: 2017-07-05 14:07:21.326171000Z
        rules: [{id: hulk-empty, <<: *empty}, {id: hulk}]
      - label: DoS GoldenEye
        start: 2017-07-05 14:10:03.231753Z
        end: 2017-07-05 14:20:08.915718000Z
        rules: [{id: goldeneye-empty, <<: *empty}, {id: goldeneye}]

  # Correction 3: Heartbleed is one connection, from port 45022.
  - label: Heartbleed
    start: 2017-07-05 18:12:15.650811Z
    end: 2017-07-05 18:32:43.294455000Z
    src: attacker
    src_port: 45022
    dst: ubuntu
    dst_port: 444
    protocol: tcp
    reason: The one connection that read the server's memory.
    rules: [{id: heartbleed-empty, <<: *empty}, {id: heartbleed}]

  # Thursday morning. Correction 4: web attacks are TCP, with no port test.
  - src: attacker
    dst: server
    protocol: tcp
    reason: An attack on the web application.
    rules:
      - label: Web Attack - Brute Force
        start: 2017-07-06 12:15:54.880049Z
        end: 2017-07-06 13:00:11.622209000Z
        rules:
          - {id: web-brute-force-startup, attempted: startup, dst_port: 80, end: 2017-07-06 12:18:51.179279000Z}
          - id: web-brute-force-artefact
            attempted: artefact
            start: 2017-07-06 12:19:27.660566Z
            dst_port: 80
            where: fwd_byte_count > 0 and src_port != 44464 and fwd_pkt_count == 5 and bwd_pkt_count == 5
            reason: A short side connection that guesses no password.
          - {id: web-brute-force-empty, <<: *empty}
          - {id: web-brute-force}
      - label: Web Attack - XSS
        start: 2017-07-06 13:15:35.283859Z
        end: 2017-07-06 13:35:21.341704000Z
        rules:
          - id: web-xss-startup
            attempted: startup
            dst_port: 80
            where:
              - src_port not in [36180, 36182, 36184, 36186, 36188, 36190]
              - fwd_byte_count > 0 and fwd_pkt_count < 150
            reason: Too short to hold the attack.
          - {id: web-xss-empty, <<: *empty}
          - {id: web-xss}
      - label: Web Attack - SQL Injection
        start: 2017-07-06 13:35:27.852814Z
        end: 2017-07-06 13:42:55.320284000Z
        rules:
          - id: web-sql-injection-startup
            attempted: startup
            end: 2017-07-06 13:35:45.720612000Z
            src_port: [36180, 36182, 36184, 36186, 36188]
            dst_port: 80
          - {id: web-sql-injection-empty, <<: *empty}
          - {id: web-sql-injection}

  # Thursday afternoon. Correction 5: Infiltration is exact 5-tuples, and the rest of the afternoon is kept.
  - id: infiltration
    exact: cicids2017-infiltration.csv
    reason: One of the six connections by which a victim gave the attacker a shell.
    source: First and last packets of the 36 Infiltration rows of Liu et al.'s improved CSV.

  - label: Infiltration
    attempted: no-payload
    dst: attacker-public
    reason: A call-back to the attacker that opened no shell.
    rules:
      - {id: infiltration-trial, attempted: startup, src: 192.168.10.9,
         start: 2017-07-06 17:13:48.830533Z, end: 2017-07-06 17:15:01.251276000Z}
      - {id: infiltration-vista-callback, src: vista,
         start: 2017-07-06 17:19:02.547210Z, end: 2017-07-06 18:46:09.364731000Z}
      - {id: infiltration-mac-callback, src: mac,
         start: 2017-07-06 17:53:36.453990Z, end: 2017-07-06 20:02:19.347892000Z}

  - label: PortScan
    direction: forward
    reason: A scan during the infiltration. The original labels call it benign.
    rules:
      - {id: thursday-scan-ubuntu, src: attacker, src_port: [50122, 50133], dst: ubuntu,
         start: 2017-07-06 17:00:31.706755Z, end: 2017-07-06 17:00:45.728887000Z}
      - {id: thursday-scan-first, src: vista, dst: 192.168.10.5,
         start: 2017-07-06 17:33:30.884008Z, end: 2017-07-06 17:34:04.285175000Z}
      - id: thursday-scan-network
        start: 2017-07-06 18:05:14.425162Z
        end: 2017-07-06 18:46:04.331875000Z
        src: vista
        dst: scanned
        where: not (dst_ip == server and (fwd_pkt_len_max == 408 or fwd_byte_count in [176, 20514]))

  # Friday
  - label: Bot
    start: 2017-07-07 13:04:13.990571Z
    end: 2017-07-07 14:02:02.903736000Z
    src: bots
    dst: attacker-public
    reason: An Ares bot calls its controller.
    rules:
      - {id: bot-empty, <<: *empty}
      - {id: bot}
      - id: bot-controller-gone
        attempted: port-closed
        start: 2017-07-07 14:02:02.903736001Z
        end: 2017-07-07 20:01:24.606663000Z
        reason: The bots keep calling after their controller has stopped.

  - src: attacker
    dst: server
    rules:
      - label: PortScan
        reason: Nmap scans. A scan needs no payload, so none is attempted.
        rules:
          - {id: portscan-firewall-on, start: 2017-07-07 16:55:32.117090Z, end: 2017-07-07 17:19:08.582083000Z}
          - {id: portscan-firewall-off, start: 2017-07-07 17:51:45.450532Z, end: 2017-07-07 18:24:01.699238000Z}
      - label: DDoS
        start: 2017-07-07 18:56:31.796937Z
        end: 2017-07-07 19:16:12.216560000Z
        reason: A flood from LOIC.
        rules: [{id: ddos-empty, <<: *empty}, {id: ddos}]
