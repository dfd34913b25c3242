"""How a command opens its SOURCE, so that captures get the labels that `build` would give them."""

from collections.abc import Collection
from functools import partial
from typing import Literal

from flowlab.base.errors import FlowlabError
from flowlab.base.options import Resources
from flowlab.labels.options import AUTO, ClassOptions, RuleOptions
from flowlab.meter.options import FlowOptions
from flowlab.sources.captures import Metering
from flowlab.sources.flow_source import FlowSource, Sources, open_flows
from flowlab.tables.options import ReadOptions
from flowlab.truth.choose import ChosenPack, choose_pack, pack_for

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
    in_memory: bool = False,
) -> FlowSource:
    """`labelling` and `metering` are for the captures among the sources."""
    choose = partial(choose_pack, labelling, options)
    for_captures = Metering(metering, choose, labelling.attempted, resources)
    return open_flows(
        sources, options, for_captures, benign=benign, only_copies=only_copies, in_memory=in_memory
    )


def open_with_pack(
    sources: Sources, labelling: RuleOptions, options: ReadOptions, *, to_label: bool = False
) -> tuple[FlowSource, ChosenPack]:
    """Captures meet the truth while they are measured, and their dataset holds the pack that came of it."""
    choose = partial(choose_pack, labelling, options, to_label=to_label)
    source = open_flows(sources, options, Metering(choose=choose))
    if source.has_captures and source.manifest and source.manifest["rules"]:
        origin: Literal["recognised", "named"] = "recognised" if labelling.rules in (None, AUTO) else "named"
        return source, ChosenPack(pack_for(source, _AUTO, options).pack, origin)
    if labelling.rules in (None, AUTO) and any("flows_by_rule" in each.manifest for each in source.datasets):
        return source, ChosenPack(None, None)  # a corpus: no one pack speaks for all its origins
    return source, pack_for(source, labelling, options, to_label=to_label)


def check_needs_captures(source: FlowSource, *groups: FlowOptions | ClassOptions) -> None:
    """Refuse options that would do nothing to this source."""
    given = [flag for group in groups for flag in group.given()]
    if given and not source.has_captures:
        raise FlowlabError(
            f"{given[0]} is for captures, and {source.name} holds flows. Leave it out; "
            "'flowlab label' gives flows other labels."
        )
