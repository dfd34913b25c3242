"""How a command opens its SOURCE, so that captures get the labels that `build` would give them."""

from collections.abc import Collection
from functools import partial

from flowlab.base.errors import FlowlabError
from flowlab.base.options import Resources
from flowlab.labels.language.load import DEFAULT_PACK
from flowlab.labels.language.pack import Pack
from flowlab.labels.options import AUTO, ClassOptions, RuleOptions
from flowlab.meter.options import FlowOptions
from flowlab.sources.captures import Metering
from flowlab.sources.flow_source import FlowSource, Sources, open_flows
from flowlab.tables.options import ReadOptions
from flowlab.truth.choose import choose_pack, for_the_flows, pack_for
from flowlab.truth.label_map import read_label_map
from flowlab.truth.packs import load_pack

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
    reading = for_the_flows(options, labelling)
    return open_flows(
        sources, reading, for_captures, benign=benign, only_copies=only_copies, in_memory=in_memory
    )


def open_with_pack(
    sources: Sources, labelling: RuleOptions, options: ReadOptions, *, to_label: bool = False
) -> tuple[FlowSource, tuple[Pack | None, str | None]]:
    """Also the pack, and how it was chosen.

    Captures meet the truth while they are measured, and their dataset holds the pack that came of it.
    """
    choose = partial(choose_pack, labelling, options, to_label=to_label)
    attempted = "keep" if to_label else labelling.attempted  # the labelling that follows drops and counts
    for_captures = Metering(choose=choose, attempted=attempted)
    source = open_flows(sources, for_the_flows(options, labelling), for_captures)
    is_named = labelling.rules not in (None, AUTO)
    if source.has_captures and source.manifest and source.manifest["rules"]:
        origin = "named" if is_named and not source.manifest["labels"] else "stored"
        return source, (pack_for(source, _AUTO, options).pack, origin)
    if not is_named and any("flows_by_rule" in each.manifest for each in source.datasets):
        return source, (None, "several")  # a corpus: no one pack speaks for all its origins
    return source, pack_for(source, labelling, options, to_label=to_label)


def check_class_names(source: FlowSource, classes: ClassOptions) -> None:
    """Tell of a name that no stored label has. Those for captures have met their truth already."""
    if names := read_label_map(classes.label_map, () if source.has_captures else classes.benign):
        published = load_pack(DEFAULT_PACK).taxonomy  # a model also knows its spellings of a class
        names.check_against([*source.labels, *filter(None, map(published.canonical, source.labels))])


def check_needs_captures(source: FlowSource, *groups: FlowOptions | ClassOptions) -> None:
    """Refuse options that would do nothing to this source."""
    given = [flag for group in groups for flag in group.given()]
    if given and not source.has_captures:
        raise FlowlabError(
            f"{given[0]} is for captures, and {source.name} holds flows. Leave it out; "
            "'flowlab label' gives flows other labels."
        )
