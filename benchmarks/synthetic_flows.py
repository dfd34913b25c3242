"""A labelled dataset of synthetic feature rows, for timing models without building from packets.

Each application or attack is a cloud in a small hidden space, and the 71 features are skewed views of that
space. Every attack's cloud overlaps an application's, so trees keep finding something to learn.
"""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import pyarrow as pa

from flowlab.base.arrow import from_codes
from flowlab.base.output import whole_folder
from flowlab.dataset.manifest import write_manifest
from flowlab.dataset.parts import write_part
from flowlab.schema.columns import FEATURES
from flowlab.schema.settings import FlowSettings
from flowlab.truth.packs import load_pack

APPLICATIONS, HIDDEN, PART_ROWS = 200, 12, 100_000
WEEK_START = 1_499_083_200 * 10**9


def write_flows(out: Path, count: int, *, attack_share: float, seed: int) -> np.ndarray:
    """Returns which flows are attacks. Datasets of any seed come from the same clouds."""
    families = load_pack("cicids2017").taxonomy.families
    rng, attacks = np.random.default_rng(seed), len(families) - 1
    sizes = 0.5 ** np.arange(attacks)  # from floods down to a few dozen flows
    labels = rng.choice(attacks + 1, count, p=[1 - attack_share, *(attack_share * sizes / sizes.sum())])
    with whole_folder(out, "dataset", force=True) as folder:
        parts = []
        for number, start in enumerate(range(0, count, PART_ROWS)):
            codes = labels[start : start + PART_ROWS]
            columns = _identifiers(start, len(codes), rng) | _features(codes, attacks, rng)
            columns |= {
                "label": from_codes(codes, list(families)),
                "family": from_codes(codes, list(families.values())).cast(pa.string()).dictionary_encode(),
                "is_attack": codes > 0,
                "attempted": np.zeros(len(codes), bool),
            }
            parts.append(write_part(folder, pa.table(columns), 0, number))
        write_manifest(folder, {"settings": asdict(FlowSettings()), "parts": parts, "flows": count})
    return labels > 0


def _identifiers(start: int, count: int, rng: np.random.Generator) -> dict:
    ids = np.arange(start, start + count)
    times = pa.array(WEEK_START + ids * 10**8, pa.timestamp("ns", "UTC"))
    hosts = [f"192.168.10.{host}" for host in range(250)]
    addresses = {
        name: from_codes(rng.integers(len(hosts), size=count), hosts) for name in ("src_ip", "dst_ip")
    }
    return {"flow_id": ids, "connection_id": ids, **addresses, "start_time": times, "end_time": times}


def _features(codes: np.ndarray, attacks: int, rng: np.random.Generator) -> dict:
    world = np.random.default_rng(0)
    centres = world.normal(size=(APPLICATIONS, HIDDEN))
    centres = np.vstack([centres, centres[:attacks] + 0.3 * world.normal(size=(attacks, HIDDEN))])
    views = world.normal(size=(len(FEATURES), HIDDEN)) * (world.random((len(FEATURES), HIDDEN)) < 0.25)
    cloud = np.where(codes > 0, APPLICATIONS + codes - 1, rng.integers(APPLICATIONS, size=len(codes)))
    hidden = centres[cloud] + 0.2 * rng.normal(size=(len(codes), HIDDEN))
    values = np.exp(views @ hidden.T + world.uniform(0, 5, (len(FEATURES), 1)))
    return {
        feature.name: column.astype(np.int64) if feature.type == "int64" else column
        for feature, column in zip(FEATURES, values, strict=True)
    }
