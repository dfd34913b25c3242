"""Planning, running and resuming a build, here or on Dask."""
