# A flowlab rule pack. Replace the examples with your testbed's hosts and schedule, then:
#
#   flowlab rules check THIS-FILE                       finds mistakes
#   flowlab build CAPTURE --rules THIS-FILE --out DATA  labels captures
#   flowlab label DATA --rules THIS-FILE --out NEW      labels again, without reading packets
#   flowlab audit DATA --rules THIS-FILE --out REPORT   finds attacks that the rules miss

title: My testbed
source: Where the schedule comes from, such as the log of the attack scripts.

# The zone of the times below: UTC, an offset such as -03:00, or a name such as Europe/Paris.
timezone: UTC

# The time that you know about. Inside it, a flow that no rule claims is benign.
# Outside it, flows stay unlabelled. It may also be a list of such spans, or "always".
covers: {start: 2025-01-06, end: 2025-01-10}

# Use the addresses that the capture shows: behind NAT, they are not the attacker's own.
hosts:
  attacker: 203.0.113.7
  servers: [192.0.2.10, 192.0.2.11]
  clients: 192.0.2.128/25

# Each class and its family. A label that is not listed here is an error, which catches typing mistakes.
classes:
  SSH brute force: BruteForce
  PortScan: {family: PortScan, aliases: [nmap]}  # aliases are other spellings that mean it

# The first rule that matches wins. A rule matches when all of its keys do.
rules:
  - id: own-logins
    drop: true  # left out of the dataset, and counted
    src: 192.0.2.2
    reason: The machine that runs the experiment.

  # A group: its rules inherit the keys above "rules".
  - label: SSH brute force
    start: 2025-01-07 09:20:00  # a window is on the flow's start
    end: 2025-01-07 10:20  # includes all of its last unit, here the minute
    src: attacker
    dst: servers
    dst_port: 22  # or [22, 2222], or 1024-65535
    protocol: tcp
    rules:
      - id: ssh-empty
        attempted: no-payload  # --attempted keep, benign or drop decides what becomes of these
        where: piece == 0 and fwd_byte_count == 0  # any columns, with and, or, not and "in [1, 2]"
        reason: The connection never carried a password.
      - id: ssh
        reason: Password guessing.

  - id: scan
    label: PortScan
    start: 2025-01-08 14:00:00
    end: 2025-01-08 14:30:00
    src: attacker
    dst: [servers, clients]
    direction: forward  # without this, a flow that is recorded backwards matches too
    reason: A SYN scan of the whole network.

  # If you logged each connection, list them in a CSV beside this file, with the header
  # src_ip,src_port,dst_ip,dst_port,protocol,start_time,end_time,label
  #
  # - id: logged
  #   exact: connections.csv
