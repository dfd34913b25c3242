title: CTU-13 by the infected and the normal hosts of each scenario
source: >
  Garcia, Grill, Stiborek and Zunino, 2014. All second-hand: two independent transcriptions of the scenarios'
  READMEs agree on the hosts (one omits scenario 1), and several
  repositories on the captures' names.
checked: >
  Not run on the dataset's captures or flows. Scenarios 3 and 12 have published botnet rows from outside
  addresses, and 8 and 9 a seventh normal host, so the counts will differ a little from the published ones.

timezone: +02:00
covers: {start: 2011-08-10, end: 2011-08-20}

hosts:
  one-bot: 147.32.84.165
  three-bots: [one-bot, 147.32.84.191, 147.32.84.192]
  ten-bots: [three-bots, 147.32.84.193, 147.32.84.204, 147.32.84.205, 147.32.84.206, 147.32.84.207,
             147.32.84.208, 147.32.84.209]
  always-normal: [147.32.84.170, 147.32.84.164, 147.32.87.36, 147.32.80.9]
  normal: [always-normal, 147.32.84.134, 147.32.87.11]

classes:
  Neris: Botnet
  Rbot: Botnet
  Virut: Botnet
  Menti: {family: Botnet, aliases: [DonBot]}
  Sogou: Botnet
  Murlo: Botnet
  NSIS-ay: {family: Botnet, aliases: [NSIS.ay]}

# Several scenarios share a date, so the file's name or its folder's selects one. Only the source counts: the
# bots use the normal DNS server too.
rules:
  - capture: ["capture20110810.*", "CTU-Malware-Capture-Botnet-42/*", "botnet-capture-20110810-*"]
    direction: forward
    rules:
      - {id: scenario-1-bot, label: Neris, src: one-bot, reason: An infected host began it.}
      - {id: scenario-1-normal, label: BENIGN, src: normal, reason: A verified host began it.}

  - capture: ["capture20110811.*", "CTU-Malware-Capture-Botnet-43/*", "botnet-capture-20110811-*"]
    direction: forward
    rules:
      - {id: scenario-2-bot, label: Neris, src: one-bot, reason: An infected host began it.}
      - {id: scenario-2-normal, label: BENIGN, src: [always-normal, 147.32.87.11], reason: A verified host began it.}

  - capture: ["capture20110812.*", "CTU-Malware-Capture-Botnet-44/*", "botnet-capture-20110812-*"]
    direction: forward
    rules:
      - {id: scenario-3-bot, label: Rbot, src: one-bot, reason: An infected host began it.}
      - {id: scenario-3-normal, label: BENIGN, src: normal, reason: A verified host began it.}

  - capture: ["capture20110815.*", "CTU-Malware-Capture-Botnet-45/*", "botnet-capture-20110815-rbot-dos*"]
    direction: forward
    rules:
      - {id: scenario-4-bot, label: Rbot, src: one-bot, reason: An infected host began it.}
      - {id: scenario-4-normal, label: BENIGN, src: normal, reason: A verified host began it.}

  - capture: ["capture20110815-2.*", "CTU-Malware-Capture-Botnet-46/*", "botnet-capture-20110815-fast-flux.*"]
    direction: forward
    rules:
      - {id: scenario-5-bot, label: Virut, src: one-bot, reason: An infected host began it.}
      - {id: scenario-5-normal, label: BENIGN, src: normal, reason: A verified host began it.}

  - capture: ["capture20110816.*", "CTU-Malware-Capture-Botnet-47/*", "botnet-capture-20110816-donbot*"]
    direction: forward
    rules:
      - {id: scenario-6-bot, label: Menti, src: one-bot, reason: An infected host began it.}
      - {id: scenario-6-normal, label: BENIGN, src: normal, reason: A verified host began it.}

  - capture: ["capture20110816-2.*", "CTU-Malware-Capture-Botnet-48/*", "botnet-capture-20110816-sogou*"]
    direction: forward
    rules:
      - {id: scenario-7-bot, label: Sogou, src: one-bot, reason: An infected host began it.}
      - {id: scenario-7-normal, label: BENIGN, src: [always-normal, 147.32.84.134], reason: A verified host began it.}

  - capture: ["capture20110816-3.*", "CTU-Malware-Capture-Botnet-49/*", "botnet-capture-20110816-qvod*"]
    direction: forward
    rules:
      - {id: scenario-8-bot, label: Murlo, src: one-bot, reason: An infected host began it.}
      - {id: scenario-8-normal, label: BENIGN, src: normal, reason: A verified host began it.}

  - capture: ["capture20110817.*", "CTU-Malware-Capture-Botnet-50/*", "botnet-capture-20110817-*"]
    direction: forward
    rules:
      - {id: scenario-9-bot, label: Neris, src: ten-bots, reason: An infected host began it.}
      - {id: scenario-9-normal, label: BENIGN, src: normal, reason: A verified host began it.}

  - capture: ["capture20110818.*", "CTU-Malware-Capture-Botnet-51/*", "botnet-capture-20110818-bot.*"]
    direction: forward
    rules:
      - {id: scenario-10-bot, label: Rbot, src: ten-bots, reason: An infected host began it.}
      - {id: scenario-10-normal, label: BENIGN, src: normal, reason: A verified host began it.}

  - capture: ["capture20110818-2.*", "CTU-Malware-Capture-Botnet-52/*", "botnet-capture-20110818-bot-2.*"]
    direction: forward
    rules:
      - {id: scenario-11-bot, label: Rbot, src: three-bots, reason: An infected host began it.}
      - {id: scenario-11-normal, label: BENIGN, src: normal, reason: A verified host began it.}

  - capture: ["capture20110819.*", "CTU-Malware-Capture-Botnet-53/*", "botnet-capture-20110819-*"]
    direction: forward
    rules:
      - {id: scenario-12-bot, label: NSIS-ay, src: three-bots, reason: An infected host began it.}
      - {id: scenario-12-normal, label: BENIGN, src: normal, reason: A verified host began it.}

  - capture: ["capture20110815-3.*", "CTU-Malware-Capture-Botnet-54/*", "botnet-capture-20110815-fast-flux-2.*"]
    direction: forward
    rules:
      - {id: scenario-13-bot, label: Virut, src: one-bot, reason: An infected host began it.}
      - {id: scenario-13-normal, label: BENIGN, src: normal, reason: A verified host began it.}

  - id: background
    label: unknown
    reason: Nobody verified the rest of the university's traffic.
