import re

from flowlab.labels.engine.check import check_pack
from tests.labels.support import chosen, written
from tests.support import ROOT

PAGES = [ROOT / "docs" / name for name in ("rules.md", "truth.md")]


def test_the_pages_examples_are_sound(tmp_path):
    examples = re.findall(
        r"```(yaml|csv)\n(.*?)```", "".join(page.read_text("utf-8") for page in PAGES), re.DOTALL
    )
    packs = [chosen(written(tmp_path, text, f"example.{kind}"), timezone="UTC") for kind, text in examples]
    assert list(map(check_pack, packs)) == [[], [], []]
