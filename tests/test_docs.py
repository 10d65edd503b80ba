"""The README's and the docs' `python` and `sh` blocks run, each page in a folder of its own."""

import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from benchmarks.tiny_t5 import tiny_t5
from tests.support import ROOT

BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    names = dict(zip(("model", "tokenizer"), tiny_t5(), strict=True))
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if "OutlinesProcessor" in code and not find_spec("outlines"):
            continue  # the test extra cannot hold outlines
        if language == "python":
            exec(code, names)
        else:
            subprocess.run(["bash", "-e", "-o", "pipefail", "-c", code], check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
