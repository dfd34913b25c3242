"""The subcommands of `flowlab`."""

import os

import click

from flowlab.base.version import __version__
from flowlab.cli import datasets, labels, models
from flowlab.cli.options import quiet

COMMANDS = (
    *(datasets.build, datasets.export, labels.label, datasets.combine, labels.audit, labels.diff),
    *(models.train, models.thresholds, models.evaluate, models.challenge, models.predict, models.watch),
    *(labels.explain, datasets.extract, datasets.verify),
)


class _InOrder(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


_RULES = _InOrder(
    "rules",
    [labels.list_packs, labels.show_pack, labels.check_pack, labels.init_pack],
    help="List, show, check and start rule packs.\n\n\b\nExample:\n  flowlab rules show cicids2017",
)


@click.group(
    "flowlab",
    cls=_InOrder,
    commands=[*COMMANDS, _RULES],
    params=[quiet(hidden=False)],
    context_settings={"max_content_width": 110},
)
@click.version_option(__version__, message="flowlab %(version)s", help="Print the version.")
@click.pass_context
def app(context: click.Context) -> None:
    """Turn packet captures into labelled flow datasets, audit labels and train detectors."""
    if context.invoked_subcommand != "train":
        # Importing numpy would start a thread for each core, and they spin while they wait for work.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if context.invoked_subcommand == "build":
        # Arrow's own allocator would keep about 45 MB beside the memory that numpy has given back.
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
