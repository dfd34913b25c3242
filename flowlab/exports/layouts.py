"""The layouts that `export --as` knows, besides flowlab's own columns."""

from flowlab.exports import cicflowmeter, netflow, zeek

LAYOUTS = {layout.name: layout for layout in (*cicflowmeter.LAYOUTS, *zeek.LAYOUTS, *netflow.LAYOUTS)}
