"""Rules decide each flow's label, and say why."""
