"""Which examples in the docs are not run, and why. All others run.

These rules do not apply to the README and the guide, of which test_walkthroughs.py skips nothing.

A line of shell is skipped if one of its commands matches a rule below. A whole block, in shell or Python, is
skipped if `<!-- not run: THE REASON -->` stands before it. Each skip is listed at the end of a test run, and
what it names must still exist: commands and flags of eelma, extras, targets of make, and files.
"""

import re

# A program that is not named here fails the test, so that no page runs something on the machine unawares.
PROGRAMS = {"eelma", "inspect", "scout", "cat", "cd", "cp", "echo", "export", "head", "mkdir", "tail"}

_RULES = {
    r"^(\S*/)?(pip|uv|apt|apt-get|git|source|\.) |^\S*python\S* -m (pip|venv) ": (
        "It installs. tests/install covers that."
    ),
    r"^(\S*/)?(make|pytest)\b|^\S*python\S* benchmarks/|\.ci/run": "It is a benchmark, or these tests.",
    r"^(\S*/)?eelma demo\b": "tests/install runs the demo.",
    r"^eelma study (?!examples/gridworld-skill\.toml)(?!.*--dry-run)": "The study is long, or needs a model.",
    r"^(?!export ).*(://|--ray\b|--webhook\b)|^ray ": "It needs a server of the reader's own.",
    r"--listen\b|^(scout|inspect) view\b": "It serves on a fixed port until it is stopped.",
    r"--device[ =](cuda|mps)": "It needs a GPU.",
    r"^export .*=\.\.\.": "It holds placeholders.",
}


def reason_to_skip(command: list[str]) -> str | None:
    return next((why for pattern, why in _RULES.items() if re.search(pattern, " ".join(command))), None)
