"""docs/commands.md: the help of every command, as tables that do not depend on typer's layout."""

import inspect
import re
from textwrap import dedent

import typer

from flowlab.base.options import declared, slots
from flowlab.cli.app import app
from flowlab.labels.options import RuleOptions
from flowlab.meter.options import FlowOptions
from flowlab.tables.options import ReadOptions

INTRODUCTION = """\
# Commands

<!-- Generated from the code by: make docs -->

`flowlab COMMAND --help` prints what this page says of a command, and `flowlab --version` prints the version.
Each command is also a Python function of the same name, with its options as keywords:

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
GROUPS = {
    title: {option.keyword for option in declared(group)}
    for title, group in {"flows": FlowOptions, "labels": RuleOptions, "reading tables": ReadOptions}.items()
}


def contexts(command=None, name="flowlab", parent=None):
    command = command or typer.main.get_command(app)
    context = typer.Context(command, parent, name)
    yield context
    for child_name, child in getattr(command, "commands", {}).items():
        yield from contexts(child, child_name, context)


def current(_page):
    commands = [each for each in contexts() if not hasattr(each.command, "commands")]
    return "\n".join([INTRODUCTION, *map(_section, commands), *(_group(title, commands) for title in GROUPS)])


def _group(title, commands):
    taker = next(each for each in commands if title in _groups_of(each))
    options = [each for each in taker.command.params if each.name in GROUPS[title]]
    return f"## Options for {title}\n\n{_table(taker, options)}"


def _groups_of(context):
    slots_taken = slots(inspect.unwrap(context.command.callback))
    taken = [{option.keyword for option in slot.options} for slot in slots_taken]
    return [title for title, keywords in GROUPS.items() if keywords in taken]


def _section(context):
    description, examples = inspect.cleandoc(context.command.help).split("\b\nExample:\n")
    groups = _groups_of(context)
    shown = [each for each in context.command.params if not each.hidden]
    own = [each for each in shown if not any(each.name in GROUPS[title] for title in groups)]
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
    if parameter.param_type_name == "argument":
        name = parameter.metavar + ("..." if parameter.nargs < 0 else "")
        return name if parameter.required else f"[{name}]", parameter.help
    name, meaning = parameter.get_help_record(context)
    choices_in_brackets = r" [<\[](\S+)[>\]]$"
    return re.sub(choices_in_brackets, r" \1", name), " ".join(meaning.split())
