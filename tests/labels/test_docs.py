import re

from flowlab.labels.engine.check import check_pack
from flowlab.labels.language.load import load_pack
from tests.labels.support import written
from tests.support import ROOT

PAGE = ROOT / "docs" / "rules.md"


def test_the_pages_examples_are_sound(tmp_path):
    examples = re.findall(r"```(yaml|csv)\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    problems = [check_pack(load_pack(written(tmp_path, text, f"example.{kind}"))) for kind, text in examples]
    assert problems == [[], []]
