"""Groups of options. Each is a dataclass, from which both the flags and the Python keywords are made.

A command takes a group as one parameter, and hands it on whole to where it is used. `--help` imports every
group, so their modules import nothing heavy.
"""

import functools
import inspect
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import MISSING, dataclass, fields, replace
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, get_args, get_origin

from flowlab.base.errors import FlowlabError, did_you_mean

R = TypeVar("R")

DEFAULT_MEMORY = "2GB"


class Flag(NamedTuple):
    """Makes a field an option: `slack: Annotated[float, Flag("SECONDS", "Widen the windows.")] = 0`."""

    metavar: str | None  # None for a switch, and for a Literal, whose choices are shown
    help: str
    repeats: bool = False
    keyword: str | None = None  # if it is not the field's name
    names: tuple[str, ...] = ()  # of the flag, if it is not spelt as the keyword
    opposite: str | None = None  # the flag that turns a switch off


class Without:
    """For a command that takes part of a group: `Annotated[Resources, Without("memory")]`."""

    def __init__(self, *keywords: str) -> None:
        self.keywords = keywords


class Declared(NamedTuple):
    field: str
    keyword: str
    type: Any
    flag: Flag
    default: object

    @property
    def spelling(self) -> str:
        return self.flag.names[0] if self.flag.names else "--" + self.keyword.replace("_", "-")

    @property
    def number_type(self) -> type | None:
        return next((each for each in (int, float) if self.type in (each, each | None)), None)

    @property
    def choices(self) -> list[str]:
        kinds = (self.type, *get_args(self.type))
        return [word for each in kinds if get_origin(each) is Literal for word in get_args(each)]


@dataclass(frozen=True)
class Options:
    """What all groups share. A group with checks of its own extends `__post_init__`."""

    def __post_init__(self) -> None:
        for option in declared(type(self)):
            value = getattr(self, option.field)
            if option.flag.repeats and isinstance(value, str | list | None):
                several = [value] if isinstance(value, str) else value or ()
                object.__setattr__(self, option.field, tuple(several))
            elif option.choices and value is not None and value not in option.choices:
                choices = ", ".join(option.choices)
                raise FlowlabError(f"{option.spelling} cannot be {value!r}. Choose from: {choices}.")

    def paths(self) -> list[Path]:
        """The options that name something on disk, which no output may replace."""
        values = (getattr(self, option.field) for option in declared(type(self)))
        return [
            Path(each) for each in values if isinstance(each, str | os.PathLike) and os.path.lexists(each)
        ]

    def given(self) -> list[str]:
        """The flags of the options that differ from their defaults."""
        return [  # the command line hands some numbers over as text
            option.spelling
            for option in declared(type(self))
            if getattr(self, option.field) not in (option.default, str(option.default))
        ]


def declared(group: Any) -> list[Declared]:
    """The options of a group, or of a part of one."""
    group, *parts = get_args(group) or [group]
    options = []
    for field in sorted(fields(group), key=lambda field: bool(field.kw_only)):
        if get_origin(field.type) is Annotated:
            kind, flag = get_args(field.type)
            default = field.default if field.default_factory is MISSING else field.default_factory()
            options.append(Declared(field.name, flag.keyword or field.name, kind, flag, default))
    return [each for each in options if not any(each.keyword in part.keywords for part in parts)]


@dataclass(frozen=True)
class Resources(Options):
    jobs: Annotated[int | None, Flag("N", "Threads to use.  [default: all cores]")] = None
    memory: Annotated[str | float, Flag("SIZE", "Memory to stay within. The rest waits on disk.")] = (
        DEFAULT_MEMORY
    )


Threads = Annotated[Resources, Without("memory")]


class _Slot(NamedTuple):
    """A function's parameter that takes a group."""

    name: str
    usual: Options
    options: Sequence[Declared]

    def fill(self, arguments: dict[str, Any]) -> None:
        """Fold this group's keywords into one argument."""
        whole = arguments.get(self.name) or self.usual
        changes = {}
        for option in self.options:
            if option.keyword in arguments:
                changes[option.field] = value = arguments.pop(option.keyword)
                if getattr(whole, option.field) not in (value, getattr(self.usual, option.field)):
                    raise FlowlabError(f"{option.keyword}= and {self.name}= disagree. Give it once.")
        arguments[self.name] = replace(whole, **changes)


def _slots(function: Callable[..., object]) -> Iterator[_Slot]:
    """A parameter of the function's own hides a group's option of the same name."""
    parameters = inspect.signature(function).parameters
    for name, parameter in parameters.items():
        group, *_ = get_args(parameter.annotation) or [parameter.annotation]
        if inspect.isclass(group) and issubclass(group, Options):
            usual = group() if parameter.default is parameter.empty else parameter.default
            options = declared(parameter.annotation)
            yield _Slot(name, usual, [each for each in options if each.keyword not in parameters])


def takes_options(function: Callable[..., R]) -> Callable[..., R]:
    """Let callers give each option of the function's groups as a keyword, or a group whole."""
    groups, signature = list(_slots(function)), inspect.signature(function)
    usual = {slot.name: slot.usual for slot in groups}
    keywords = [
        _keyword(option.keyword, option.type, getattr(slot.usual, option.field))
        for slot in groups
        for option in slot.options
    ]
    own = [each for name, each in signature.parameters.items() if name not in usual]
    whole = [_keyword(name, type(group), group) for name, group in usual.items()]
    signature = signature.replace(parameters=[*own, *keywords, *whole])

    @functools.wraps(function)
    def with_keywords(*positional: Any, **arguments: Any) -> R:
        for name in arguments.keys() - signature.parameters.keys():
            advice = did_you_mean(name, signature.parameters)
            raise TypeError(f"flowlab.{function.__name__}() has no option {name!r}. {advice}")
        for slot in groups:
            slot.fill(arguments)
        return function(*positional, **arguments)

    with_keywords.__signature__ = signature  # type: ignore[attr-defined]
    return with_keywords


def _keyword(name: str, annotation: object, default: object) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default)
