"""A small synthetic testbed on which an audit finds nothing, until a test plants a fault."""

import numpy as np
import pandas as pd
import yaml

import flowlab
from flowlab.base.parallel import at_most

ATTACKER, SERVER = "203.0.113.9", "10.0.0.80"
BENIGN_FLOWS, ATTACK_FLOWS = 600, 120
FEATURES = ["src_port", "dst_port", "protocol", "duration", "fwd_byte_count", "bwd_byte_count"]


def at(clock):
    return pd.Timestamp(f"2024-03-05 {clock}", tz="UTC")


def flows(count, start, end, label, seed=0, **columns):
    """Evenly spread in time, with features that say nothing of the label."""
    rng = np.random.default_rng([seed, at(start).value])
    table = {
        "src_ip": ATTACKER,
        "src_port": rng.integers(1024, 65536, count),
        "dst_ip": SERVER,
        "dst_port": 80,
        "protocol": 6,
        "start_time": pd.date_range(at(start), at(end), count).floor("ms") + pd.Timedelta(1, "us"),
        "duration": rng.random(count).round(6),
        "fwd_byte_count": rng.integers(1, 5000, count),
        "bwd_byte_count": rng.integers(1, 5000, count),
        "label": label,
    }
    return pd.DataFrame(table | columns)


class Testbed:
    """Benign traffic from 08:00 to 18:00, a flood at 10:00 and password guessing at 14:00."""

    __test__ = False

    def __init__(self, folder):
        self.folder = folder
        turn = np.arange(BENIGN_FLOWS)
        background = {
            "src_ip": [f"10.0.0.{1 + each % 20}" for each in turn],
            "dst_port": np.array([80, 22, 53])[turn % 3],
            "protocol": np.array([6, 6, 17])[turn % 3],
        }
        self.flows = flows(BENIGN_FLOWS, "08:00", "18:00", "BENIGN", 1, **background)
        self.add(ATTACK_FLOWS, "10:00", "10:19:50", "Flood")
        self.add(ATTACK_FLOWS, "14:00", "14:19:50", "Guessing", dst_port=22)
        self.flood = self.rule("flood", "Flood", "10:00:00", "10:19:59.999999999", dst_port=80)
        self.guessing = self.rule("guessing", "Guessing", "14:00:00", "14:19:59.999999999", dst_port=22)
        self.pack = {
            "timezone": "UTC",
            "covers": {"start": "2024-03-05", "end": "2024-03-05"},
            "classes": {"Flood": {"family": "DoS", "aliases": ["DoS attacks-Flood"]}, "Guessing": "Brute"},
            "rules": [self.flood, self.guessing],
        }

    @staticmethod
    def rule(name, label, start, end, **tests):
        window = {"start": f"2024-03-05 {start}", "end": f"2024-03-05 {end}"}
        return {"id": name, "label": label, **window, "src": ATTACKER, "dst": SERVER, **tests}

    def add(self, *arguments, **columns):
        self.flows = pd.concat([self.flows, flows(*arguments, **columns)], ignore_index=True)

    def set(self, label, count, /, **columns):
        """Change the first flows of a class."""
        rows = self.flows.index[self.flows.label == label][:count]
        for name, value in columns.items():
            self.flows.loc[rows, name] = value

    def forget_labels(self):
        self.flows = self.flows.drop(columns="label")

    def write(self):
        self.flows.to_csv(self.folder / "flows.csv", index=False)
        return self.folder / "flows.csv", self.write_pack()

    def write_pack(self):
        (self.folder / "pack.yaml").write_text(yaml.safe_dump(self.pack), encoding="utf-8")
        return self.folder / "pack.yaml"

    def audit(self, **options):
        with at_most(1):  # threads only slow so few flows down
            return flowlab.audit(self.flows, **{"rules": self.write_pack(), **options})

    def findings(self, **options):
        """Apart from the note that each attack here is one host's single run."""
        found = by_check(self.audit(**options))
        found.pop("narrow-classes", None)
        return found


def by_check(audit):
    return {finding.check: finding for finding in audit.findings}


def picked(rows, *keys):
    return [tuple(row[key] for key in keys) for row in rows]
