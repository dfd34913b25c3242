"""Why a rule misses its attack, and the pack with that corrected."""
