"""How a command opens its SOURCE, so that captures get the labels that `build` would give them."""

from collections.abc import Collection
from functools import partial

from flowlab.base.errors import FlowlabError
from flowlab.base.options import Resources
from flowlab.labels.options import ClassOptions, RuleOptions
from flowlab.meter.options import FlowOptions
from flowlab.sources.captures import Metering
from flowlab.sources.flow_source import FlowSource, Sources, open_flows
from flowlab.tables.options import ReadOptions
from flowlab.truth.choose import choose_pack

_AUTO, _USUAL, _ALL_CORES = RuleOptions(), FlowOptions(), Resources()


def open_source(
    sources: Sources,
    options: ReadOptions,
    labelling: RuleOptions = _AUTO,
    metering: FlowOptions = _USUAL,
    *,
    resources: Resources = _ALL_CORES,
    benign: Collection[str] = (),
    only_copies: bool = False,
) -> FlowSource:
    """`labelling` and `metering` are for the captures among the sources."""
    choose = partial(choose_pack, labelling, options)
    for_captures = Metering(metering, choose, labelling.attempted, resources)
    return open_flows(sources, options, for_captures, benign=benign, only_copies=only_copies)


def still_to_choose(source: FlowSource, labelling: RuleOptions) -> RuleOptions:
    """Captures met the truth while they were measured, and their dataset holds the pack that came of it."""
    was_chosen = source.has_captures and source.manifest and source.manifest["rules"]
    return _AUTO if was_chosen else labelling


def check_needs_captures(source: FlowSource, *groups: FlowOptions | ClassOptions) -> None:
    """Refuse options that would do nothing to this source."""
    given = [flag for group in groups for flag in group.given()]
    if given and not source.has_captures:
        raise FlowlabError(
            f"{given[0]} is for captures, and {source.name} holds flows. Leave it out; "
            "'flowlab label' gives flows other labels."
        )
