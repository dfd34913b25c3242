"""Flow tables, as people and other tools save them, become Arrow tables under our names and units."""
