"""The modules of `flowlab.dataset` depend on each other one way."""

import re
from graphlib import TopologicalSorter
from pathlib import Path

import flowlab.dataset


def test_no_imports_form_a_circle_even_for_types():
    imports = {
        path.stem: re.findall(r"from flowlab\.dataset\.(\w+) import", path.read_text())
        for path in Path(flowlab.dataset.__file__).parent.glob("*.py")
    }
    TopologicalSorter(imports).prepare()
