"""The `python` and `sh` blocks of each page run in order. A `text` block is what was printed."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

from pyirt.cli.main import main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_resolve(page, request, tmp_path, monkeypatch, capsys):
    text = page.read_text("utf-8")
    for target in re.findall(r"\]\(([^)#:]+)[)#]", text):
        assert (page.parent / target).exists(), target
    if "import r_bridge" in text:
        request.getfixturevalue("live_psychotools")
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        if language == "python":
            exec(compile(block, page.name, "exec"), names)
        elif language == "sh":
            for line in block.splitlines():
                assert main(shlex.split(line)[1:]) == 0, line
        elif language == "text":
            assert capsys.readouterr().out.split() == block.split()


def test_the_api_reference_is_that_of_the_code():
    script = runpy.run_path(ROOT / "scripts" / "api.py")
    assert script["PAGE"].read_text("utf-8") == script["page"](), "Run `python scripts/api.py`."
