title: CICIoT2023 by the name of the file and the attackers' MAC addresses
source: >
  Neto et al., 2023. All second-hand: the names and the addresses are from third parties who counted frames in
  the captures. The families are ours.
checked: >
  Not run on the dataset's captures. By those counts the name alone would mislabel over 90% of the frames of
  the quiet attacks, such as XSS, so a flow must also have an attacker at one end.

covers: always

classes:
  DDoS-ACK_Fragmentation: DDoS
  DDoS-HTTP_Flood: DDoS
  DDoS-ICMP_Flood: DDoS
  DDoS-ICMP_Fragmentation: DDoS
  DDoS-PSHACK_Flood: DDoS
  DDoS-RSTFINFlood: DDoS
  DDoS-SYN_Flood: DDoS
  DDoS-SlowLoris: DDoS
  DDoS-SynonymousIP_Flood: DDoS
  DDoS-TCP_Flood: DDoS
  DDoS-UDP_Flood: DDoS
  DDoS-UDP_Fragmentation: DDoS
  DoS-HTTP_Flood: DoS
  DoS-SYN_Flood: DoS
  DoS-TCP_Flood: DoS
  DoS-UDP_Flood: DoS
  Mirai-greeth_flood: Mirai
  Mirai-greip_flood: Mirai
  Mirai-udpplain: Mirai
  Recon-HostDiscovery: Recon
  Recon-OSScan: Recon
  Recon-PingSweep: Recon
  Recon-PortScan: Recon
  VulnerabilityScan: Recon
  DNS_Spoofing: Spoofing
  MITM-ArpSpoofing: Spoofing
  DictionaryBruteForce: BruteForce
  Backdoor_Malware: Web
  BrowserHijacking: Web
  CommandInjection: Web
  SqlInjection: Web
  Uploading_Attack: Web
  XSS: Web

rules:
  - {id: benign-capture, label: BENIGN, capture: "BenignTraffic*", reason: No attack was running.}

  # IP addresses change between captures, so only hardware addresses will do.
  - src_mac: ["dc:a6:32:c9:e4:90", "dc:a6:32:c9:e4:ab", "dc:a6:32:c9:e4:d5", "dc:a6:32:c9:e5:a4",
              "dc:a6:32:c9:e5:ef", "dc:a6:32:dc:27:d5", "e4:5f:01:55:90:c4"]
    reason: The file is of this attack, and an attacker is at one end.
    rules:
      - {id: ddos-ack-fragmentation, label: DDoS-ACK_Fragmentation, capture: "DDoS-ACK_Fragmentation*"}
      - {id: ddos-http-flood, label: DDoS-HTTP_Flood, capture: "DDoS-HTTP_Flood*"}
      - {id: ddos-icmp-flood, label: DDoS-ICMP_Flood, capture: "DDoS-ICMP_Flood*"}
      - {id: ddos-icmp-fragmentation, label: DDoS-ICMP_Fragmentation, capture: "DDoS-ICMP_Fragmentation*"}
      - {id: ddos-pshack-flood, label: DDoS-PSHACK_Flood, capture: "DDoS-PSHACK_Flood*"}
      - {id: ddos-rstfinflood, label: DDoS-RSTFINFlood, capture: "DDoS-RSTFINFlood*"}
      - {id: ddos-syn-flood, label: DDoS-SYN_Flood, capture: "DDoS-SYN_Flood*"}
      - {id: ddos-slowloris, label: DDoS-SlowLoris, capture: "DDoS-SlowLoris*"}
      - {id: ddos-synonymousip-flood, label: DDoS-SynonymousIP_Flood, capture: "DDoS-SynonymousIP_Flood*"}
      - {id: ddos-tcp-flood, label: DDoS-TCP_Flood, capture: "DDoS-TCP_Flood*"}
      - {id: ddos-udp-flood, label: DDoS-UDP_Flood, capture: "DDoS-UDP_Flood*"}
      - {id: ddos-udp-fragmentation, label: DDoS-UDP_Fragmentation, capture: "DDoS-UDP_Fragmentation*"}
      - {id: dos-http-flood, label: DoS-HTTP_Flood, capture: "DoS-HTTP_Flood*"}
      - {id: dos-syn-flood, label: DoS-SYN_Flood, capture: "DoS-SYN_Flood*"}
      - {id: dos-tcp-flood, label: DoS-TCP_Flood, capture: "DoS-TCP_Flood*"}
      - {id: dos-udp-flood, label: DoS-UDP_Flood, capture: "DoS-UDP_Flood*"}
      - {id: mirai-greeth-flood, label: Mirai-greeth_flood, capture: "Mirai-greeth_flood*"}
      - {id: mirai-greip-flood, label: Mirai-greip_flood, capture: "Mirai-greip_flood*"}
      - {id: mirai-udpplain, label: Mirai-udpplain, capture: "Mirai-udpplain*"}
      - {id: recon-hostdiscovery, label: Recon-HostDiscovery, capture: "Recon-HostDiscovery*"}
      - {id: recon-osscan, label: Recon-OSScan, capture: "Recon-OSScan*"}
      - {id: recon-pingsweep, label: Recon-PingSweep, capture: "Recon-PingSweep*"}
      - {id: recon-portscan, label: Recon-PortScan, capture: "Recon-PortScan*"}
      - {id: vulnerabilityscan, label: VulnerabilityScan, capture: "VulnerabilityScan*"}
      - {id: dns-spoofing, label: DNS_Spoofing, capture: "DNS_Spoofing*"}
      - {id: mitm-arpspoofing, label: MITM-ArpSpoofing, capture: "MITM-ArpSpoofing*"}
      - {id: dictionarybruteforce, label: DictionaryBruteForce, capture: "DictionaryBruteForce*"}
      - {id: backdoor-malware, label: Backdoor_Malware, capture: "Backdoor_Malware*"}
      - {id: browserhijacking, label: BrowserHijacking, capture: "BrowserHijacking*"}
      - {id: commandinjection, label: CommandInjection, capture: "CommandInjection*"}
      - {id: sqlinjection, label: SqlInjection, capture: "SqlInjection*"}
      - {id: uploading-attack, label: Uploading_Attack, capture: "Uploading_Attack*"}
      - {id: xss, label: XSS, capture: "XSS*"}

  - id: disputed-host
    label: unknown
    src_mac: "b0:09:da:3e:82:6c"
    reason: >
      One list of the attackers has it, and the other does not. The first also has ac:17:02:05:34:27, which
      tables of the devices name as the Fibaro Home Center Lite hub.

  - id: bystander
    label: BENIGN
    reason: The devices' own traffic, which goes on during an attack.
    capture: ["DDoS-ACK_Fragmentation*", "DDoS-HTTP_Flood*", "DDoS-ICMP_Flood*", "DDoS-ICMP_Fragmentation*",
              "DDoS-PSHACK_Flood*", "DDoS-RSTFINFlood*", "DDoS-SYN_Flood*", "DDoS-SlowLoris*",
              "DDoS-SynonymousIP_Flood*", "DDoS-TCP_Flood*", "DDoS-UDP_Flood*",
              "DDoS-UDP_Fragmentation*", "DoS-HTTP_Flood*", "DoS-SYN_Flood*", "DoS-TCP_Flood*",
              "DoS-UDP_Flood*", "Mirai-greeth_flood*", "Mirai-greip_flood*", "Mirai-udpplain*",
              "Recon-HostDiscovery*", "Recon-OSScan*", "Recon-PingSweep*", "Recon-PortScan*",
              "VulnerabilityScan*", "DNS_Spoofing*", "MITM-ArpSpoofing*",
              "DictionaryBruteForce*", "Backdoor_Malware*", "BrowserHijacking*",
              "CommandInjection*", "SqlInjection*", "Uploading_Attack*", "XSS*"]

  - {id: other-file, label: unknown, reason: The file has none of the dataset's names.}
