"""The optional libraries, and the line that installs them."""

from importlib.util import find_spec

from flowlab.base.errors import missing_extra

_TRAIN = ("xgboost", "skops")


def require_train() -> None:
    for module in _TRAIN:
        require(module, "train")


def require(module: str, extra: str) -> None:
    if find_spec(module) is None:
        raise missing_extra(module, extra)
