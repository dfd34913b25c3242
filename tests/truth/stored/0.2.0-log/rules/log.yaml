covers: always
title: Attack log of 1 rows
source: log.csv
timezone: Europe/Paris
rules:
- id: row-2
  label: Scan
  start: '2025-03-10 11:00:35+01:00'
  end: '2025-03-10 11:00:45.999999999+01:00'
  src:
  - 192.0.2.66
  dst:
  - 192.0.2.10
