import pytest
from click.testing import CliRunner

import eelma
from eelma.agents import Scripted, rollouts
from eelma.cli import main
from eelma.readers import write
from eelma.worlds import Gridworld


@pytest.fixture(scope="session")
def played():
    return [rollouts(Gridworld(size=3, max_steps=6), Scripted(0.6), 20, name=name) for name in "ab"]


@pytest.fixture(scope="session")
def detours(played):
    return eelma.estimate([*played[0], *played[1]], measures=["detour"])


@pytest.fixture
def desk(tmp_path, monkeypatch, played, detours):
    """Runs a command line in a folder that holds logs/a.jsonl, logs/b.jsonl and the estimator E."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "logs").mkdir()
    for episodes in played:
        write(episodes, f"logs/{episodes[0].agent}.jsonl")
    detours.save("E")
    return lambda line, **options: CliRunner().invoke(main, line.split(), **options)
