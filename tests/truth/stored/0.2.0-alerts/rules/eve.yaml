covers:
  start: '2025-03-09 10:00:30.001Z'
  end: '2025-03-11 10:00:30.001000999Z'
title: The opinion of Suricata, from 1 alerts
source: eve.json
rules:
- id: eve
  truth: eve.json
  reason: Suricata raised an alert on it. That is an opinion, and may be wrong.
