"""Each column's role: by its name, then by its values, and last by what the recipe says."""

import pyarrow as pa

from flowlab.base.errors import FlowlabError, did_you_mean
from flowlab.base.progress import log
from flowlab.context import window
from flowlab.learn.data.examples import Examples
from flowlab.learn.data.labels import TRUTH_COLUMNS
from flowlab.learn.data.leaks import WITNESSES, LeakFinder
from flowlab.learn.data.matrix import is_learnable
from flowlab.learn.recipe import CONTEXT, Recipe
from flowlab.schema.columns import FEATURE_SETS
from flowlab.sources.flow_source import FlowSource
from flowlab.tables.formats import OWN_TABLE
from flowlab.tables.measured import is_measured_by
from flowlab.tables.names import tidy
from flowlab.tables.roles import OUR_FEATURES, Role

_KEPT = Role("input", "the recipe keeps it")
_LEFT_OUT = Role("unused", "the recipe leaves it out")
_PARTIAL = Role("unused", "not every file has it")
_NO_FEATURE = Role("unused", "it is worked out from other columns, or is a list or free text")


def columns_to_screen(source: FlowSource, recipe: Recipe) -> set[str]:
    """Our own meter's features need no look, which spares a dataset one whole reading."""
    keep, _ = _named(source, recipe)
    doubted = {
        name
        for name in (*source.feature_names, *keep)
        if not (name in OUR_FEATURES and _is_trusted(source, name))
    }
    other_labels = {name for name, role in source.roles.items() if role.kind == "label"} - {*TRUTH_COLUMNS}
    return doubted | other_labels | set(WITNESSES).intersection(source.column_names) if doubted else set()


def column_roles(
    source: FlowSource, screened: Examples[pa.Table], recipe: Recipe
) -> tuple[dict[str, Role], dict[str, str]]:
    """Every column's role, and the reasons for those that only their values gave away."""
    keep, leave_out = _named(source, recipe)
    finder, roles, leaks = LeakFinder(screened, source.roles), {}, {}
    for name in source.column_names:
        role = _LEFT_OUT if name in leave_out else _KEPT if name in keep else _role_by_name(source, name)
        if role.kind == "input" and name in screened.data.column_names:
            kind = screened.data[name].type
            if not (is_learnable(kind) or pa.types.is_null(kind)):
                if name in keep:
                    raise FlowlabError(f"The recipe keeps {name!r}, but a model takes only numbers and text.")
                role = _NO_FEATURE
            elif role != _KEPT and recipe.screen_columns and not _is_trusted(source, name):
                leak = finder.role(name)
                if leak and not (leak.kind == "port" and "src_port" in recipe.keep):
                    log.warning(f"Column {name!r} is left out, as {leak.reason}.")
                    role, leaks[name] = leak, leak.reason
        roles[name] = role
    if leaks:
        log.info(
            f"If such a column is honest, keep it with a --recipe file that says 'keep: [{min(leaks)}]'."
        )
    return roles, leaks


def _is_trusted(source: FlowSource, name: str) -> bool:
    """Whether a known meter measured it. In a dataset of captures, ours measured the user's features too."""
    if not any("source" in each.manifest for each in source.members):
        return True
    written = name.removeprefix(f"{source.format.prefix}_")
    return source.meter != OWN_TABLE.meter and (
        name in OUR_FEATURES or is_measured_by(source.format, written)
    )


def _role_by_name(source: FlowSource, name: str) -> Role:
    role = source.roles[name]
    if role.kind != "input" or name in source.feature_names:
        return role
    return _NO_FEATURE if all(name in each.column_names for each in source.members) else _PARTIAL


def _named(source: FlowSource, recipe: Recipe) -> tuple[set[str], set[str]]:
    """The columns to keep and to leave out. A recipe may spell them as the file does."""

    def column(name: str, verb: str) -> str:
        spellings = (name, tidy(name), f"{source.format.prefix}_{tidy(name)}")
        ours = {theirs.partition(":")[0]: ours for ours, theirs in source.format.columns.items()}
        for each in (*spellings, ours.get(tidy(name))):
            if each in (*source.column_names, "src_port"):  # the shipped recipes name it for any source
                return str(each)
        sets = [each for each, columns in FEATURE_SETS.items() if name in (one.name for one in columns)]
        hint = f"Build it with --features {sets[0]}." if sets else did_you_mean(name, source.column_names)
        raise FlowlabError(f"The recipe {verb} {name!r}, which the source does not have. {hint}")

    keep = {column(name, "keeps") for name in recipe.keep if name != CONTEXT}.intersection(
        source.column_names
    )
    if CONTEXT in recipe.keep:
        keep.update(window.NAMES)
    if answers := keep.intersection(TRUTH_COLUMNS):
        raise FlowlabError(f"The recipe keeps {min(answers)!r}, which is the answer. Take it out of 'keep'.")
    return keep, {column(name, "leaves out") for name in recipe.leave_out}
