"""What each command says of its results, in the model of `base/report.py`."""
