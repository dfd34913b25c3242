"""Each page, and the function that brings its text up to date."""

from pathlib import Path

from reference_pages import commands, features, rules

DOCS = Path(__file__).parent.parent / "docs"
PAGES = {
    DOCS / "commands.md": commands.current,
    DOCS / "features.md": features.current,
    DOCS / "rules.md": rules.current,
}
