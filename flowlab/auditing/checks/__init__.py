"""The audit's checks. Each yields a finding if it has one, and otherwise nothing."""
