import re
from pathlib import Path

import pytest


@pytest.mark.parametrize("page", ["selection", "wrapper"])
def test_the_example_runs(page):
    text = (Path(__file__).parents[2] / "docs" / f"{page}.md").read_text(encoding="utf-8")
    (example,) = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    exec(example, {})
