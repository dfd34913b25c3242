"""`flowlab.rules`: list, show, check and start rule packs."""

from importlib import resources
from pathlib import Path
from typing import Literal, NamedTuple, overload

from flowlab.base.errors import FlowlabError, did_you_mean
from flowlab.base.output import whole_file
from flowlab.base.paths import StrPath
from flowlab.labels.engine.check import Problem, check_pack
from flowlab.labels.language.load import DEFAULT_PACK, require_pack, shipped_packs
from flowlab.labels.language.pack import Pack


class Checked(NamedTuple):
    pack: Pack
    problems: list[Problem]


@overload
def rules(action: Literal["list"] = "list") -> list[Pack]: ...
@overload
def rules(action: Literal["show"], pack: StrPath | None = None) -> Pack: ...
@overload
def rules(action: Literal["check"], pack: StrPath | None = None) -> Checked: ...
@overload
def rules(action: Literal["init"], pack: StrPath | None = None, *, force: bool = False) -> Path: ...
def rules(action: str = "list", pack: StrPath | None = None, *, force: bool = False) -> object:
    """Work with packs. `pack` is a shipped pack's name, a pack file or a ground-truth CSV.

    - "list" returns the shipped packs, and "show" returns one, parsed.
    - "check" finds rules that are shadowed, overlap or can never match. An invalid pack raises.
    - "init" writes a commented pack to the file `pack`, and returns its path.
    """
    match action:
        case "list":
            return [require_pack(name) for name in shipped_packs()]
        case "show":
            return require_pack(pack or DEFAULT_PACK)
        case "check":
            loaded = require_pack(pack or DEFAULT_PACK)
            return Checked(loaded, check_pack(loaded))
        case "init":
            return _init(Path(pack or "my-rules.yaml"), force)
    raise FlowlabError(
        f"There is no action {action!r}. {did_you_mean(action, ('list', 'show', 'check', 'init'))}"
    )


def _init(path: Path, force: bool) -> Path:
    if path.suffix.lower() not in (".yaml", ".yml"):
        raise FlowlabError(f"A pack is a YAML file. Name it {path.stem or 'my-rules'}.yaml.")
    with whole_file(path, force=force) as draft:
        draft.write_bytes(resources.files("flowlab.labels.language").joinpath("template.yaml").read_bytes())
    return path
