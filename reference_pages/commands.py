"""docs/commands.md: the help of every command."""

import typer

from flowlab.cli.app import app

INTRODUCTION = """\
# Commands

<!-- Generated from the code by: make docs -->

Each command is also a Python function of the same name, as in `flowlab.build(...)`.
A SOURCE is a dataset, or [flows from another tool](sources.md).
Results go to stdout; progress, warnings and errors go to stderr.

| Exit code | Meaning |
|---|---|
| 0 | Success |
| 1 | A check failed |
| 2 | Bad input or usage |
| 130, 143 | Stopped by Ctrl-C or SIGTERM. Any earlier output is as it was |
"""


def contexts(command=None, name="flowlab", parent=None):
    command = command or typer.main.get_command(app)
    context = typer.Context(command, parent, name, terminal_width=110, **command.context_settings)
    yield context
    for child_name, child in getattr(command, "commands", {}).items():
        yield from contexts(child, child_name, context)


def current(_page):
    sections = (f"## {each.command_path}\n\n```text\n{each.get_help()}\n```\n" for each in contexts())
    return "\n".join([INTRODUCTION, *sections])
