"""The renderers of the model in `base/report.py`."""
