"""docs/commands.md: the help of every command, as tables."""

import inspect
from textwrap import dedent

import click

from flowlab.base.options import declared
from flowlab.cli.app import app
from flowlab.labels.options import RuleOptions
from flowlab.meter.options import FlowOptions
from flowlab.tables.options import ReadOptions

INTRODUCTION = """\
# Commands

<!-- Generated from the code by: make docs -->

`flowlab COMMAND --help` prints what this page says of a command, and `flowlab --version` prints the version.
Each command is also a Python function of the same name, with its options as keywords (`--as` is `format=`).
For `--fail-on` and `--strict`, test its result.

```python
import flowlab

flowlab.build(pcap_dir="PCAPs", idle_timeout=60, out="dataset")
```

A SOURCE is a dataset, captures, or [flows from another tool](sources.md).
Results go to stdout; progress, warnings and errors go to stderr.
`--quiet`, before or after the command, leaves only warnings, errors, and results that have no `--out`.

| Exit code | Meaning |
|---|---|
| 0 | Success |
| 1 | A check failed |
| 2 | Bad input or usage |
| 130, 143 | Stopped by Ctrl-C or SIGTERM. Any earlier output is as it was |
"""
# The groups that are described once, and not under each command that takes all of one.
GROUPS = {"flows": FlowOptions, "labels": RuleOptions, "reading tables": ReadOptions}


def contexts(command=app, parent=None):
    """Of the commands that have none below them."""
    context = click.Context(command, parent, command.name)
    if not isinstance(command, click.Group):
        return [context]
    return [each for child in command.commands.values() for each in contexts(child, context)]


def current(_page):
    return "\n".join([INTRODUCTION, *map(_section, contexts()), *map(_group, GROUPS)])


def _group(title):
    taker = next(each for each in contexts() if GROUPS[title] in each.command.takes)
    options = [each for each in taker.command.get_params(taker) if each.name in _keywords(title)]
    return f"## Options for {title}\n\n{_table(taker, options)}"


def _keywords(title):
    return {option.keyword for option in declared(GROUPS[title])}


def _section(context):
    description, examples = inspect.cleandoc(context.command.help).split("\b\nExample:\n")
    groups = [title for title, group in GROUPS.items() if group in context.command.takes]
    elsewhere = set().union(*map(_keywords, groups))
    parameters = context.command.get_params(context)
    own = [each for each in parameters if each.expose_value and each.name not in elsewhere]
    paragraphs = [f"## {context.command_path}\n", f"{description}```sh\n{dedent(examples)}\n```\n"]
    if own:
        paragraphs.append(_table(context, own))
    if groups:
        links = (f"[{title}](#options-for-{title.replace(' ', '-')})" for title in groups)
        paragraphs.append(f"It also takes the options for {' and for '.join(links)}.\n")
    return "\n".join(paragraphs)


def _table(context, parameters):
    rows = (_row(context, each) for each in parameters)
    return "| Give | Meaning |\n|---|---|\n" + "".join(
        "| `{}` | {} |\n".format(*(cell.replace("|", r"\|") for cell in row)) for row in rows
    )


def _row(context, parameter):
    if isinstance(parameter, click.Argument):
        return parameter.metavar, parameter.meaning
    name, meaning = parameter.get_help_record(context)
    return name, " ".join(meaning.split())
