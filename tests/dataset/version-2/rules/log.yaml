covers: always
title: Attack log of 1 rows
source: log.csv
timezone: UTC-03:00
rules:
- id: row-2
  label: FTP guessing
  start: '2017-07-04 09:17:00-03:00'
  end: '2017-07-04 10:30:59.999999999-03:00'
  src:
  - 172.16.0.1
  dst:
  - 192.168.10.50
