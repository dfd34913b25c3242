title: CIC-IDS2017 by the 17 rules of LYCOS-IDS2017
source: Rosay et al., LYCOS-IDS2017; labelling.py in github.com/17204612710214/lycos-ids2017 at 13cd25f.
checked: >
  Run on a sample of 21,786 rows of Liu et al.'s improved CSVs. Its GoldenEye and SSH-Patator windows end
  while the attacks still run, and it drops Thursday afternoon, so it has no Infiltration class.

timezone: -03:00  # the testbed's clock; times that end in Z are UTC, as in the source
covers: {start: 2017-07-03, end: 2017-07-07}

hosts:
  attacker: 172.16.0.1
  controller: 205.174.165.73
  server: 192.168.10.50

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
  PortScan: PortScan
  Bot: {family: Bot, aliases: [Botnet]}
  DDoS: DDoS

rules:
- direction: forward
  src: attacker
  dst: server
  rules:
  - reason: Password guessing, on any port.
    rules:
      - {id: ftp-patator, label: FTP-Patator, start: 2017-07-04 12:17:00Z, end: 2017-07-04 13:30:00.000000000Z}
      - {id: ssh-patator, label: SSH-Patator, start: 2017-07-04 17:09:00Z, end: 2017-07-04 18:11:00.000000000Z}

  - id: heartbleed
    label: Heartbleed
    start: 2017-07-05
    end: 2017-07-05
    src_port: 45022
    dst: 192.168.10.51
    dst_port: 444
    reason: The one connection that read the server's memory.

  - dst_port: 80
    reason: Denial of service against the web server.
    rules:
      - {id: slowloris, label: DoS slowloris, start: 2017-07-05 12:01:00Z, end: 2017-07-05 13:11:00.000000000Z}
      - {id: slowloris-later, label: DoS slowloris, start: 2017-07-05 17:24:00Z, end: 2017-07-05 17:25:00.000000000Z}
      - {id: slowhttptest, label: DoS Slowhttptest, start: 2017-07-05 13:15:00Z, end: 2017-07-05 13:37:00.000000000Z}
      - {id: hulk, label: DoS Hulk, start: 2017-07-05 13:43:00Z, end: 2017-07-05 14:07:00.000000000Z}
      - {id: goldeneye, label: DoS GoldenEye, start: 2017-07-05 14:10:00Z, end: 2017-07-05 14:19:00.000000000Z}

  - protocol: tcp
    reason: An attack on the web application.
    rules:
      - {id: web-brute-force, label: Web Attack - Brute Force,
         start: 2017-07-06 12:15:00Z, end: 2017-07-06 13:00:00.000000000Z}
      - {id: web-xss, label: Web Attack - XSS,
         start: 2017-07-06 13:15:35Z, end: 2017-07-06 13:35:00.000000000Z}
      - {id: web-sql-injection, label: Web Attack - SQL Injection,
         start: 2017-07-06 13:40:00Z, end: 2017-07-06 13:42:56.000000000Z}

  - src: any
    rules:
      - {id: thursday-afternoon, drop: true, dst: any, start: 2017-07-06 15:00:00Z, end: 2017-07-06,
         reason: The infiltration is left out with everything around it.}
      - {id: bot-after-attack, drop: true, dst: controller, start: 2017-07-07 14:03:13.000000001Z,
         end: 2017-07-07, reason: The bots keep calling after the attack has ended.}
      - {id: bot, label: Bot, dst: controller, start: 2017-07-07 12:34:00Z, end: 2017-07-07 14:02:02.000000000Z,
         reason: A bot calls its controller.}
      - {id: bot-doubtful, drop: true, dst: [52.6.13.28, 52.7.235.158], start: 2017-07-07, end: 2017-07-07,
         reason: The original labels call these flows Bot.}

  - protocol: tcp
    rules:
      - {id: ddos, label: DDoS, start: 2017-07-07 18:56:31Z, end: 2017-07-07 19:16:13.000000000Z,
         reason: A flood from LOIC.}
      - {id: portscan, label: PortScan, start: 2017-07-07 16:05:30Z, end: 2017-07-07 18:24:02.000000000Z,
         reason: Nmap scans.}
