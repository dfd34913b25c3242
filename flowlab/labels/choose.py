"""From a user's options to a pack."""

from flowlab.labels.language.load import load_pack
from flowlab.labels.language.pack import Pack
from flowlab.labels.options import AUTO, RuleOptions
from flowlab.labels.recognise import recognise
from flowlab.labels.traffic import SourceReader, Traffic


def choose_pack(
    options: RuleOptions, traffic: Traffic, read_source: SourceReader | None = None
) -> Pack | None:
    """None for "none", and for "auto" when no shipped pack fits."""
    rules = options.rules
    if rules == AUTO:
        rules = fit.pack if (fit := recognise(traffic)) else None
    return rules if rules is None or isinstance(rules, Pack) else load_pack(rules)
