"""Flags and keywords come from one declaration."""

import inspect

import pytest

import flowlab
from flowlab.base.options import slots, takes_options
from flowlab.cli.app import COMMANDS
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


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.__name__)
def test_a_command_and_its_function_take_the_same_groups(command):
    def keywords(function):
        return {option.keyword for slot in slots(inspect.unwrap(function)) for option in slot.options}

    assert keywords(command) == keywords(getattr(flowlab, command.__name__))


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.__name__)
def test_a_commands_arguments_are_its_functions(command):
    taken = inspect.signature(getattr(flowlab, command.__name__)).parameters
    assert set(inspect.signature(command).parameters) - set(taken) <= {"call", "fail_on"}


def test_no_flag_is_left_for_typer_to_take_from_its_metavar():
    """typer 0.27, which Colab has, calls the flag --RULES if that is the metavar of `rules`."""
    for context in list(contexts())[1:]:
        for name, hint in context.command.callback.__wrapped__.__annotations__.items():
            for note in getattr(hint, "__metadata__", ()):
                if type(note).__name__ == "OptionInfo" and (note.metavar or "").lower() == name:
                    assert isinstance(note.default, str), f"name the flag of {name} in {context.command_path}"
