"""What shows only across flows: counts over the last minute, and the stage that alerts on them."""
