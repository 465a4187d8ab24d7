"""The README's commands for installing, in a fresh copy of the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from unittest.mock import Mock

import pytest

from ..docs.pages import ROOT, inline_commands, installation, shell_lines, words
from . import test_install


@pytest.fixture
def shell(tmp_path):
    """Runs a script in the copy. Its `.venv` borrows these tests' dependencies, which saves a minute."""
    clone = shutil.copytree(
        ROOT, tmp_path / "clone", ignore=shutil.ignore_patterns(".git", ".venv", ".*_cache")
    )
    variables = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "VIRTUAL_ENV", "MAKE"))}

    def run(script):
        done = subprocess.run(
            ["bash", "-ec", script], cwd=clone, env=variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    run(f"make .venv/bin/python PYTHON='{sys.executable}'")
    (packages,) = clone.glob(".venv/lib/*/site-packages")
    (packages / "zz-borrowed.pth").write_text(sysconfig.get_path("purelib"))
    run.clone = clone
    return run


def demo_command(folder):
    """The one that test_install.py runs in full, from a wheel and from git."""
    clean = Mock(folder=folder, python=Path(".venv/bin/python"), run=Mock(side_effect=InterruptedError))
    with pytest.raises(InterruptedError):
        test_install.demo(clean)
    return " ".join(map(str, clean.run.call_args.args))


def test_the_commands_install_eelma(shell):
    demo, activate, test = (" ".join(words(line)) for _, line in shell_lines(installation()))
    (install,) = inline_commands(ROOT / "README.md")
    where = "command -v eelma; eelma --version >&2; cd /; python -c 'import eelma; print(eelma.__path__[0])'"

    *setup, last = shell(f"{demo} --dry-run").splitlines()
    assert last == demo_command(shell.clone)
    program, package = shell("\n".join([*setup, activate, where])).splitlines()
    assert (Path(program), Path(package)) == (shell.clone / ".venv/bin/eelma", shell.clone / "src/eelma")

    *_, package = shell("\n".join([activate, install, where])).splitlines()
    assert Path(package).is_relative_to(shell.clone / ".venv")

    # It cannot run inside itself. It is the command by which CI runs these very tests.
    assert test in (ROOT / ".ci/run").read_text().splitlines()
    assert "pytest" in shell(f"{test} --dry-run")
