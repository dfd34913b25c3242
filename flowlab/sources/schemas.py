"""One schema for files whose columns differ."""

import pyarrow as pa

from flowlab.base.errors import FlowlabError


def common_schema(schemas: list[pa.Schema], names: list[str]) -> pa.Schema:
    """A column that is text in any file is text in all."""
    words = {field.name for schema in schemas for field in schema if pa.types.is_string(field.type)}
    alike = [
        pa.schema(
            pa.field(each.name, pa.string() if each.name in words else each.type)
            for each in schema
            if each.name in names
        )
        for schema in schemas
    ]
    try:
        common = pa.unify_schemas(alike, promote_options="permissive")
    except (pa.ArrowTypeError, pa.ArrowInvalid) as error:
        raise FlowlabError(
            f"The files disagree on a column ({error}). Leave it out with --ignore-column."
        ) from error
    return pa.schema(map(common.field, names))


def conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """A column that a file lacks is null there."""
    present = set(table.column_names)
    columns = [
        table[each.name].cast(each.type, safe=False)
        if each.name in present
        else pa.nulls(len(table), each.type)
        for each in schema
    ]
    return pa.table(columns, schema=schema)
