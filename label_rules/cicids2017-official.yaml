title: CIC-IDS2017 by its published schedule, read literally (to audit with, not to label with)
source: Sharafaldin, Lashkari and Ghorbani, ICISSP 2018; the schedule at unb.ca/cic/datasets/ids-2017.html.
checked: >
  Run on a sample of 21,786 rows of Liu et al.'s improved CSVs. It finds only Infiltration and Bot: the
  firewall turns the attackers' addresses into 172.16.0.1, so every attack from outside comes out benign.

timezone: -03:00  # Atlantic Daylight Time
covers: {start: 2017-07-03, end: 2017-07-07}

hosts:
  attacker: 205.174.165.73
  flooders: [205.174.165.69, 205.174.165.70, 205.174.165.71]
  server: [205.174.165.68, 192.168.10.50]  # the schedule gives each victim's outer and inner address
  ubuntu: [205.174.165.66, 192.168.10.51]
  vista: 192.168.10.8
  mac: 192.168.10.25
  bots: [192.168.10.5, 192.168.10.8, 192.168.10.9, 192.168.10.14, 192.168.10.15]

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
  PortScan: PortScan
  Bot: {family: Bot, aliases: [Botnet]}
  DDoS: DDoS

rules:
- src: attacker
  dst: server
  reason: The schedule names these machines at this time.
  rules:
  - {id: ftp-patator, label: FTP-Patator, start: 2017-07-04 09:20, end: 2017-07-04 10:20:00.000000000}
  - {id: ssh-patator, label: SSH-Patator, start: 2017-07-04 14:00, end: 2017-07-04 15:00:00.000000000}

  - {id: slowloris, label: DoS slowloris, start: 2017-07-05 09:47, end: 2017-07-05 10:10:00.000000000}
  - {id: slowhttptest, label: DoS Slowhttptest, start: 2017-07-05 10:14, end: 2017-07-05 10:35:00.000000000}
  - {id: hulk, label: DoS Hulk, start: 2017-07-05 10:43, end: 2017-07-05 11:00:00.000000000}
  - {id: goldeneye, label: DoS GoldenEye, start: 2017-07-05 11:10, end: 2017-07-05 11:23:00.000000000}
  - {id: heartbleed, label: Heartbleed, dst: ubuntu, dst_port: 444,
     start: 2017-07-05 15:12, end: 2017-07-05 15:32:00.000000000}

  - {id: web-brute-force, label: Web Attack - Brute Force, start: 2017-07-06 09:20, end: 2017-07-06 10:00:00.000000000}
  - {id: web-xss, label: Web Attack - XSS, start: 2017-07-06 10:15, end: 2017-07-06 10:35:00.000000000}
  - {id: web-sql-injection, label: Web Attack - SQL Injection, start: 2017-07-06 10:40, end: 2017-07-06 10:42:00.000000000}
  - label: Infiltration
    rules:
      - {id: infiltration-vista-1, dst: vista, start: 2017-07-06 14:19, end: 2017-07-06 14:21:00.000000000}
      - {id: infiltration-vista-2, dst: vista, start: 2017-07-06 14:33, end: 2017-07-06 14:35:00.000000000}
      - {id: infiltration-mac, dst: mac, start: 2017-07-06 14:53, end: 2017-07-06 15:00:00.000000000}
      - {id: infiltration-vista-3, dst: vista, start: 2017-07-06 15:04, end: 2017-07-06 15:45:00.000000000}

  - {id: bot, label: Bot, dst: bots, start: 2017-07-07 10:02, end: 2017-07-07 11:02:00.000000000}
  - {id: portscan-firewall-on, label: PortScan, start: 2017-07-07 13:55, end: 2017-07-07 14:35:00.000000000}
  - {id: portscan-firewall-off, label: PortScan, start: 2017-07-07 14:51, end: 2017-07-07 15:29:00.000000000}
  - {id: ddos, label: DDoS, src: flooders, start: 2017-07-07 15:56, end: 2017-07-07 16:16:00.000000000}
