"""How `make test` gets a browser, and how it ends without one."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from eelma.worlds import browser

from .. import get_browser

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("in_ci", "code", "ending"), [("", 0, "Browser tests skipped: 1. To run them"), ("true", 1, "1 error")]
)
def test_without_a_browser_the_last_line_says_so(in_ci, code, ending, tmp_path):
    (tmp_path / "test_page.py").write_text("def test_page(chromium): ...")
    variables = {"CI": in_ci, "EELMA_CHROMIUM": str(tmp_path / "none"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-p",
        "tests.conftest",
        "-p",
        "xdist.plugin",
        "-n",
        "1",
        tmp_path,
    ]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == code, done.stdout + done.stderr
    assert ending in done.stdout.splitlines()[-1]


def test_a_failed_download_gives_way_to_the_next_and_a_good_one_is_kept(chromium, tmp_path, monkeypatch):
    def offline(_folder):
        raise subprocess.TimeoutExpired("download", 1)

    monkeypatch.delenv("EELMA_CHROMIUM", raising=False)
    monkeypatch.setattr(browser, "_NAMES", ())
    monkeypatch.setattr(get_browser, "from_debian", offline)
    monkeypatch.setattr(get_browser, "from_playwright", offline)
    assert get_browser.browser(tmp_path) == ""
    monkeypatch.setattr(get_browser, "from_playwright", lambda _folder: [chromium])
    assert get_browser.browser(tmp_path) == tmp_path / "chromium"
    monkeypatch.setattr(get_browser, "from_playwright", offline)
    assert get_browser.browser(tmp_path) == tmp_path / "chromium"
