covers: always
title: Attack log of 2 rows
source: log.csv
timezone: UTC
rules:
- id: row-2
  label: Legitimate
  start: '2025-03-10 10:00:00Z'
  end: '2025-03-10 10:00:59.999999999Z'
  src:
  - 192.0.2.20
  dst:
  - 192.0.2.10
- id: row-3
  label: Scan
  start: '2025-03-10 10:00:00Z'
  end: '2025-03-10 10:00:59.999999999Z'
  src:
  - 192.0.2.66
  dst:
  - 192.0.2.10
