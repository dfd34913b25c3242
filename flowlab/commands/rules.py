"""`flowlab.rules`: list, show, check and start rule packs."""

from dataclasses import replace
from importlib import resources
from pathlib import Path
from typing import Any, Literal, NamedTuple, overload

from flowlab.base.errors import FlowlabError, did_you_mean
from flowlab.base.options import takes_options
from flowlab.base.output import whole_file
from flowlab.base.paths import Paths, StrPath, path_list
from flowlab.building.traffic import traffic_of
from flowlab.labels.engine.check import Problem, check_pack
from flowlab.labels.language.load import DEFAULT_PACK, shipped_packs
from flowlab.labels.language.pack import Pack
from flowlab.labels.options import AUTO, PackOptions, RuleOptions
from flowlab.meter.capture.files import find_captures
from flowlab.tables.options import ReadOptions
from flowlab.truth.choose import choose_pack
from flowlab.truth.packs import load_pack


class Checked(NamedTuple):
    pack: Pack
    problems: list[Problem]


@overload
def rules(action: Literal["list"] = "list") -> list[Pack]: ...
@overload
def rules(action: Literal["show"], pack: StrPath | None = None, **options: Any) -> Pack: ...
@overload
def rules(action: Literal["check"], pack: StrPath | None = None, **options: Any) -> Checked: ...
@overload
def rules(action: Literal["init"], pack: StrPath | None = None, *, force: bool = False) -> Path: ...
@takes_options
def rules(
    action: str = "list",
    pack: StrPath | None = None,
    *,
    captures: Paths = (),
    labelling: PackOptions,
    options: ReadOptions,
    force: bool = False,
) -> object:
    """Work with packs. `pack` is anything that `--rules` takes.

    - "list" returns the shipped packs, and "show" returns one, parsed.
    - "check" finds rules that are shadowed, overlap or can never match. An invalid pack raises.
    - "init" writes a commented pack to the file `pack`, and returns its path.

    The options are as for `build`. Labels by name or by packet number need their `captures`.
    """
    match action:
        case "list":
            return [load_pack(name) for name in shipped_packs()]
        case "show":
            return _load(pack or DEFAULT_PACK, captures, labelling, options)
        case "check":
            loaded = _load(pack or DEFAULT_PACK, captures, labelling, options)
            return Checked(loaded, check_pack(loaded))
        case "init":
            return _init(Path(pack or "my-rules.yaml"), force)
    raise FlowlabError(
        f"There is no action {action!r}. {did_you_mean(action, ('list', 'show', 'check', 'init'))}"
    )


def _load(pack: StrPath, captures: Paths, labelling: RuleOptions, options: ReadOptions) -> Pack:
    paths = path_list(captures)
    traffic = traffic_of(find_captures(paths)[0] if paths else [], None, tuple)
    named = replace(labelling, rules=pack)
    if pack == AUTO or (loaded := choose_pack(named, options, traffic, to_label=False)) is None:
        raise FlowlabError(f"This needs a pack, not '{pack}'. {did_you_mean('', shipped_packs())}")
    return loaded


def _init(path: Path, force: bool) -> Path:
    if path.suffix.lower() not in (".yaml", ".yml"):
        raise FlowlabError(f"A pack is a YAML file. Name it {path.stem or 'my-rules'}.yaml.")
    with whole_file(path, force=force) as draft:
        draft.write_bytes(resources.files("flowlab.labels.language").joinpath("template.yaml").read_bytes())
    return path
