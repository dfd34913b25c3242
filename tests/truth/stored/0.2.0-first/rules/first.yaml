timezone: Europe/Paris
covers: {start: 2025-03-10, end: 2025-03-10 11:00:45}
rules:
  - {id: instant, label: Flood, start: 2025-03-10 11:00, end: 2025-03-10 11:00}
  - {id: odd-name, label: Background, where: 'src_port == 40001 and start_time > "2025-03-10 11:00"'}
  - {id: listed, label: Scan, exact: typed.csv}
