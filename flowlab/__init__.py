"""Turn packet captures into labelled flow datasets for intrusion-detection research."""

from importlib import import_module
from typing import TYPE_CHECKING

from flowlab.base.errors import FlowlabError as FlowlabError
from flowlab.base.version import __version__ as __version__

if TYPE_CHECKING:
    from flowlab.commands.arrays import arrays as arrays
    from flowlab.commands.audit import audit as audit
    from flowlab.commands.build import build as build
    from flowlab.commands.challenge import challenge as challenge
    from flowlab.commands.combine import combine as combine
    from flowlab.commands.diff import diff as diff
    from flowlab.commands.evaluate import evaluate as evaluate
    from flowlab.commands.explain import explain as explain
    from flowlab.commands.export import export as export
    from flowlab.commands.extract import extract as extract
    from flowlab.commands.flows import flows as flows
    from flowlab.commands.label import label as label
    from flowlab.commands.predict import predict as predict
    from flowlab.commands.read import read as read
    from flowlab.commands.rules import rules as rules
    from flowlab.commands.score import score as score
    from flowlab.commands.split import split as split
    from flowlab.commands.thresholds import thresholds as thresholds
    from flowlab.commands.train import train as train
    from flowlab.commands.verify import verify as verify
    from flowlab.commands.watch import watch as watch
    from flowlab.meter.features.sets.user import Flow as Flow
    from flowlab.meter.features.sets.user import feature as feature
    from flowlab.meter.features.sets.user import load_features as load_features
    from flowlab.schema.columns import FEATURE_SETS as FEATURE_SETS
    from flowlab.schema.columns import FEATURES as FEATURES
    from flowlab.tables.options import ReadOptions as ReadOptions

# Names load on first use, so that `flowlab --help` pays for neither numba nor Arrow.
_COMMANDS = (
    *("arrays", "audit", "build", "challenge", "combine", "diff", "evaluate", "explain", "export"),
    *("extract", "flows", "label", "predict", "read", "rules", "score", "split", "thresholds", "train"),
    *("verify", "watch"),
)
_HOMES = {
    **{name: f"commands.{name}" for name in _COMMANDS},
    **dict.fromkeys(("Flow", "feature", "load_features"), "meter.features.sets.user"),
    **dict.fromkeys(("FEATURES", "FEATURE_SETS"), "schema.columns"),
    "ReadOptions": "tables.options",
}

if not TYPE_CHECKING:
    __all__ = ["FlowlabError", *_HOMES]

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'flowlab' has no attribute {name!r}")
        return getattr(import_module(f"flowlab.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
