"""docs/commands.md: the help of every command, as tables that do not depend on typer's layout."""

import inspect
import re
from textwrap import dedent

import typer

from flowlab.cli.app import app
from flowlab.cli.source_options import read_options

INTRODUCTION = """\
# Commands

<!-- Generated from the code by: make docs -->

`flowlab COMMAND --help` prints what this page says of a command, and `flowlab --version` prints the version.
Each command is also a Python function of the same name:

```python
import flowlab

flowlab.build(pcap_dir="PCAPs", idle_timeout=60, out="dataset")
```

A SOURCE is a dataset, or [flows from another tool](sources.md).
Results go to stdout; progress, warnings and errors go to stderr.

| Exit code | Meaning |
|---|---|
| 0 | Success |
| 1 | A check failed |
| 2 | Bad input or usage |
| 130, 143 | Stopped by Ctrl-C or SIGTERM. Any earlier output is as it was |
"""
READ_OPTIONS = set(inspect.signature(read_options).parameters)


def contexts(command=None, name="flowlab", parent=None):
    command = command or typer.main.get_command(app)
    context = typer.Context(command, parent, name)
    yield context
    for child_name, child in getattr(command, "commands", {}).items():
        yield from contexts(child, child_name, context)


def current(_page):
    commands = [each for each in contexts() if not hasattr(each.command, "commands")]
    reader = next(filter(_reads_tables, commands))
    shared = _table(reader, [each for each in reader.command.params if each.name in READ_OPTIONS])
    return "\n".join([INTRODUCTION, *map(_section, commands), f"## Options for reading tables\n\n{shared}"])


def _reads_tables(context):
    return {each.name for each in context.command.params} >= READ_OPTIONS


def _section(context):
    description, examples = inspect.cleandoc(context.command.help).split("\b\nExample:\n")
    shared = READ_OPTIONS if _reads_tables(context) else ()
    own = [each for each in context.command.params if each.name not in shared]
    paragraphs = [f"## {context.command_path}\n", f"{description}```sh\n{dedent(examples)}\n```\n"]
    if own:
        paragraphs.append(_table(context, own))
    if shared:
        paragraphs.append("It also takes the [options for reading tables](#options-for-reading-tables).\n")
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
