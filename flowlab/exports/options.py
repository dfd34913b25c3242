"""What a user says about a dataset to publish."""

import datetime
from dataclasses import dataclass
from typing import Annotated

from flowlab.base.errors import FlowlabError
from flowlab.base.options import Flag, Options


@dataclass(frozen=True)
class Credit(Options):
    """Nothing is made up for what is left out, not even today's date."""

    title: Annotated[str | None, Flag("TEXT", "The published dataset's title.")] = None
    authors: Annotated[
        tuple[str, ...], Flag("NAME", "One of its authors.", repeats=True, names=("--author",))
    ] = ()
    license: Annotated[
        str | None, Flag("ID", "Its licence, such as CC-BY-4.0.", names=("--license", "--licence"))
    ] = None
    citation: Annotated[str | None, Flag("TEXT", "How to cite it, in words or BibTeX.")] = None
    url: Annotated[str | None, Flag("URL", "Where it will be found.")] = None
    date: Annotated[str | None, Flag("YYYY-MM-DD", "The day of its publication.")] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.date:
            try:
                object.__setattr__(self, "date", datetime.date.fromisoformat(self.date).isoformat())
            except ValueError:
                raise FlowlabError(f"--date is {self.date!r}; write it as in 2025-03-31.") from None
