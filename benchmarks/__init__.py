"""Speed and memory, measured on whole processes. Run each as `python -m benchmarks.NAME`."""
