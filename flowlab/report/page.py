"""One self-contained HTML page: no scripts, no network, and the same bytes for the same input.

A report is a template that extends `base.html` and imports what it needs from `macros.html`.
"""

import functools
from pathlib import Path

import jinja2

from flowlab.base.version import __version__
from flowlab.report.wording import is_number, shown


def write_page(path: Path, template: str, **context: object) -> None:
    path.write_bytes(render_page(template, **context).encode(errors="backslashreplace"))


def render_page(template: str, **context: object) -> str:
    """Fill a template from `templates/`. Every value is escaped, except charts."""
    return _environment().get_template(template).render(context)


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("flowlab.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["shown"] = shown
    environment.tests["numeric"] = is_number
    environment.globals["version"] = __version__
    return environment
