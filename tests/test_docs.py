"""The manual's examples run, page by page from top to bottom, in an empty folder.

A block with `title="name"` is written to that file. Blocks of `python` and `sh` are run.
"""

import os
import re
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r'^ *```(\w*)(?: title="(.+?)")?\n(.*?)^ *```$', re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!\w+:)([^)#\s]+)")

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


@every_page
def test_the_examples_run(page, tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))
    text, namespace = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        language, title, code = block[1], block[2], dedent(block[3])
        if title:
            Path(title).parent.mkdir(parents=True, exist_ok=True)
            Path(title).write_text(code, "utf-8")
        if language == "python":
            lines_above = text.count("\n", 0, block.start(3))
            exec(compile("\n" * lines_above + code, page, "exec"), namespace)
        if language == "sh":
            assert "pip install" not in code, "this would change the environment; fence it as console"
            done = subprocess.run(["sh", "-e", "-c", code], capture_output=True, text=True, input="")
            assert done.returncode == 0, code + done.stdout + done.stderr


@every_page
def test_the_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text("utf-8"))
    assert [target for target in LINK.findall(prose) if not (page.parent / target).exists()] == []
