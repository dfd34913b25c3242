"""A small synthetic table of labelled flows, in which the classes overlap a little."""

import numpy as np
import pandas as pd

CLASSES = {"BENIGN": 600, "DoS Hulk": 150, "DoS GoldenEye": 100, "PortScan": 100, "Bot": 40}
QUICK = """
settings:
  xgboost: {trees: 15, depth: 4, learning_rate: 0.4, feature_share: 1}
  lightgbm: {trees: 8, learning_rate: 0.4}
  random-forest: {trees: 8}
  extra-trees: {trees: 20}
  adaboost: {trees: 5}
  mlp: {epochs: 15, units: 32}
  logistic-regression: {epochs: 30}
  catboost: {trees: 20, learning_rate: 0.4}
  tabnet: {epochs: 3}
"""


def traffic(seed=0, classes=CLASSES):
    """`size` tells attacks from benign flows, `gap` tells the attacks apart, and `noise` tells nothing."""
    rng = np.random.default_rng(seed)
    code = rng.permutation(np.repeat(np.arange(len(classes)), list(classes.values())))
    count = len(code)
    return pd.DataFrame(
        {
            "src_ip": "10.0.0.1",
            "src_port": 1024 + np.arange(count),
            "dst_ip": "10.0.0.2",
            "dst_port": 80,
            "start_time": pd.to_datetime(1_500_000_000 + rng.permutation(count), unit="s", utc=True),
            "size": rng.normal(10 + 3.5 * (code > 0)),
            "gap": rng.normal(5 * np.where(code > 0, code, rng.integers(1, 5, count))),
            "noise": rng.normal(size=count),
            "service": rng.choice(["http", "dns", "ssh"], count),
            "label": np.array(list(classes))[code],
        }
    )


def saved(frame, path):
    frame.to_parquet(path)
    return path


def quick_recipe(folder, lines=""):
    path = folder / "quick.yaml"
    path.write_text(lines + QUICK)
    return path
