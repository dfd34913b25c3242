"""A whole source at once, for tests of small tables."""

from types import SimpleNamespace

import numpy as np
import pyarrow as pa

from flowlab.sources.flow_source import open_flows
from flowlab.tables.options import NO_OPTIONS


def open_source(paths, options=NO_OPTIONS, columns=None):
    source = open_flows(paths, options)
    batches = list(source.batches(columns))
    return SimpleNamespace(
        table=pa.concat_tables([batch.table for batch in batches], promote_options="permissive"),
        row_numbers=np.concatenate([batch.rows for batch in batches]),
        resolutions=[batch.resolution_ns for batch in batches],
        time_resolution_ns=max(batch.resolution_ns for batch in batches),
        **{
            name: getattr(source, name)
            for name in ("meter", "files", "timeouts", "column_names", "feature_names", "skipped_rows")
        },
    )
