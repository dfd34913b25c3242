"""Flags and keywords come from one declaration."""

import inspect

import pytest

import flowlab
from flowlab.base.options import Options, takes_options
from flowlab.labels.options import NO_RULES, RuleOptions
from flowlab.tables.options import ReadOptions
from reference_pages.commands import contexts
from tests.support import call_flowlab


@takes_options
def received(*, labelling: RuleOptions = NO_RULES, options: ReadOptions):
    return labelling, options


def test_keywords_arrive_as_groups():
    labelling, options = received(slack=2, benign="Idle", timezone="UTC", column=["src_ip=Client"])
    assert labelling == RuleOptions(None, slack=2, benign=("Idle",))
    assert options == ReadOptions(columns={"src_ip": "Client"}, timezone="UTC")


def test_a_keyword_adds_to_a_whole_group_but_may_not_contradict_it():
    whole = flowlab.ReadOptions(timezone="UTC")
    assert received(options=whole, clock="24h")[1] == ReadOptions(timezone="UTC", clock="24h")
    with pytest.raises(flowlab.FlowlabError, match="timezone= and options= disagree"):
        received(options=whole, timezone="-03:00")


def test_mistakes_are_named():
    with pytest.raises(
        TypeError, match=r"build\(\) has no option 'idle_timout'. Did you mean 'idle_timeout'"
    ):
        flowlab.build("a.pcap", out="x", idle_timout=1)
    with pytest.raises(flowlab.FlowlabError, match=r"--date-order cannot be 'dym'. Choose from: dmy, mdy"):
        received(date_order="dym")
    assert (
        "--timezone: 'Mars' is not" in call_flowlab("build", "a", "--out", "x", "--timezone", "Mars").stderr
    )


@pytest.mark.parametrize("context", contexts(), ids=lambda context: context.command_path)
def test_a_command_has_the_options_and_defaults_of_its_function(context):
    keywords = inspect.signature(getattr(flowlab, context.command_path.split()[1])).parameters
    flags = {each.name: each for each in context.command.get_params(context) if each.expose_value}
    assert flags.keys() - keywords.keys() <= {"fail_on", "strict", "out"}
    for name in flags.keys() & keywords.keys() - {"out"}:
        if getattr(flags[name], "show_default", False) and isinstance(flags[name].default, str | int | float):
            assert flags[name].default == keywords[name].default, name
    if context.parent.info_name == "flowlab":
        whole_groups = {name for name, each in keywords.items() if isinstance(each.default, Options)}
        assert keywords.keys() - flags.keys() - whole_groups <= {"stop", "only_status"}
