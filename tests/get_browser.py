"""Print the path of a browser for the tests, or nothing if none can be had. `make test` runs this.

python tests/get_browser.py FOLDER

It takes an installed Chrome or Chromium, or else downloads one into FOLDER. It needs no root, and changes
nothing outside that folder.
"""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from eelma.errors import EelmaError
from eelma.worlds.browser import Driver, find_chromium

SILENCE, PATIENCE = 10, 300  # seconds: that a server may say nothing, and that a command may take


def run(*command, **variables):
    done = subprocess.run(
        list(map(str, command)),
        env=os.environ | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
        check=True,
    )
    return done.stdout


def from_debian(folder):
    """Unpack Debian's package, with the libraries that this machine lacks. Playwright's build brings none."""
    root = folder / "debian"
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        for part in ("lists", "archives"):
            Path(scratch, part, "partial").mkdir(parents=True)
        Path(scratch, "apt.conf").write_text(
            f'Dir::State::lists "{scratch}/lists"; Dir::Cache "{scratch}"; Debug::NoLocking "true";\n'
            f'Acquire::Retries "0"; Acquire::http::Timeout "{SILENCE}";\n'
            "#clear APT::Update;\n"  # the machine's own hooks
        )
        apt = ["apt-get", "--config-file", f"{scratch}/apt.conf", "--yes"]
        run(*apt, "update")
        run(*apt, "install", "--download-only", "--no-install-recommends", "chromium", "fonts-liberation")
        for package in Path(scratch, "archives").glob("*.deb"):
            run("dpkg-deb", "--extract", package, root)
    (folder / "fonts.conf").write_text(
        '<fontconfig><dir prefix="relative">debian/usr/share/fonts</dir><dir>/usr/share/fonts</dir>'
        f"<cachedir>{folder}/fonts</cachedir></fontconfig>"
    )
    libraries = os.pathsep.join(sorted({str(library.parent) for library in root.rglob("lib*.so*")}))
    variables = [f"LD_LIBRARY_PATH={libraries}", f"FONTCONFIG_FILE={folder}/fonts.conf"]
    return ["env", *variables, str(root / "usr/lib/chromium/chromium")]


def from_playwright(folder):
    place = {"PLAYWRIGHT_BROWSERS_PATH": str(folder / "playwright")}
    timeout = {"PLAYWRIGHT_DOWNLOAD_CONNECTION_TIMEOUT": str(1000 * SILENCE)}
    run(sys.executable, "-m", "playwright", "install", "chromium", **place, **timeout)
    ask = "from playwright.sync_api import *\nwith sync_playwright() as p: print(p.chromium.executable_path)"
    return [run(sys.executable, "-c", ask, **place).strip()]


def starts(browser):
    """Ubuntu's chromium-browser, for one, is on PATH and may only say how to install a snap."""
    try:
        driver = Driver(str(browser))
    except EelmaError:
        return False
    try:
        return driver.run(lambda: driver.launch(timeout=60_000).new_page().evaluate("1 + 1")) == 2
    except EelmaError:
        return False
    finally:
        driver.close()


def browser(folder):
    if chosen := os.environ.get("EELMA_CHROMIUM"):
        return chosen
    launcher = folder / "chromium"
    try:
        installed = [find_chromium()]
    except EelmaError:
        installed = []
    if found := next(filter(starts, [*installed, launcher]), None):
        return found
    sources = {"Debian": from_debian} if shutil.which("apt-get") else {}
    for name, download in (sources | {"Playwright": from_playwright}).items():
        print(f"Downloading Chromium from {name} into {folder}, for the browser tests.", file=sys.stderr)
        folder.mkdir(parents=True, exist_ok=True)
        try:
            launcher.write_text(f'#!/bin/sh\nexec {shlex.join(download(folder))} "$@"\n')
        except (OSError, subprocess.SubprocessError):
            print("The download failed.", file=sys.stderr)
            continue
        launcher.chmod(0o755)
        if starts(launcher):
            return launcher
        print("That Chromium does not start on this machine.", file=sys.stderr)
    return ""


if __name__ == "__main__":
    print(browser(Path(sys.argv[1]).absolute()))
