"""A dataset's flows and packets in the forms that other tools take."""
