import gzip
import json
import os
import signal
import socket
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from known import CASES

import eelma
from eelma import EelmaError, workers
from eelma.cli import main
from eelma.encoders.pretrained import PretrainedEncoder
from eelma.readers import to_line

AGENT = '''
import os, pathlib, signal

def wander(view):
    """The worker that takes the 40th step dies, in the middle of an episode."""
    with open(pathlib.Path(__file__).with_name("pids"), "a+") as pids:
        print(os.getpid(), file=pids)
        pids.seek(0)
        steps = len(pids.readlines())
    if steps >= 40 and "RAY_JOB_ID" in os.environ:
        try:
            pathlib.Path(__file__).with_name("killed").touch(exist_ok=False)
            os.kill(os.getpid(), signal.SIGKILL)
        except FileExistsError:
            pass
    return view.actions[view.rng.integers(len(view.actions))]
'''
STUDY = """
episodes = 40
method = "counts"
[[world]]
kind = "gridworld"
size = 3
[[agent]]
kind = "function"
function = "agent.py:wander"
[[agent]]
kind = "random"
"""


@pytest.fixture
def logs(tmp_path):
    (folder := tmp_path / "logs").mkdir()
    for seed, name in enumerate(("one", "two")):
        lines = "\n".join(to_line(replace(e, agent=name)) for e in CASES["yard"].log(seed, 60))
        (folder / f"{name}.jsonl.gz").write_bytes(gzip.compress(lines.encode()))
    (folder / "notes.txt").write_text("No log.")
    (folder / "damaged.json").write_text('{"steps": [{"observation": ]}')
    return folder


def run(*arguments, code=0, **more):
    outcome = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **more)
    assert outcome.exit_code == code, outcome.output
    return outcome


def test_an_estimate_equals_the_local_one_though_a_worker_is_killed(
    nodes, logs, tmp_path, not_here, monkeypatch
):
    from eelma.measures.empowerment import critics, training
    from eelma.measures.empowerment.hyperparameters import HYPER

    monkeypatch.setattr(HYPER, "most_steps", 500)  # so that some episodes are only scored
    monkeypatch.setattr(HYPER, "least_steps", 0)
    monkeypatch.setattr(HYPER, "least_episodes", 40)
    monkeypatch.setattr(critics, "_STEPS", 100)
    here = run("estimate", logs, "--json", "--steps", tmp_path / "here.csv")

    views, killed = training._projections, tmp_path / "killed"

    def dying(shared, piece):
        if piece[0] == 2 and not killed.exists():
            killed.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return views(shared, piece)

    monkeypatch.setattr(training, "_projections", dying)
    for name in (
        "readers.scan.read_file",
        "measures.empowerment.cohort.measured",
        "measures.empowerment.cca.projections",
    ):
        not_here(f"eelma.{name}")
    not_here("eelma.measures.empowerment.critics.influence")
    there = run("estimate", logs, "--json", "--steps", tmp_path / "there.csv", "--ray", nodes.address)
    assert killed.exists()
    assert json.loads(there.stdout) == json.loads(here.stdout)
    assert json.loads(here.stdout)["agents"][0]["bits"] > 0.1
    assert (tmp_path / "there.csv").read_text() == (tmp_path / "here.csv").read_text()


def test_a_study_plays_the_same_episodes_though_a_worker_is_killed(nodes, study, tmp_path):
    (tmp_path / "agent.py").write_text(AGENT)
    there = study(STUDY, "--ray", nodes.address, out="there")
    assert (tmp_path / "killed").exists()
    pids = set((tmp_path / "pids").read_text().split())
    assert len(pids) > 1
    assert str(os.getpid()) not in pids
    here = study(STUDY, out="here")
    assert there.data == here.data
    assert [arm["episodes"] for arm in there.data["arms"]] == [40, 40]


def test_pretrained_vectors_come_from_workers_and_go_to_the_cache_here(
    nodes, tiny_model, tmp_path, monkeypatch, not_here
):
    texts = [f"room {n} of the house" for n in range(300)]
    monkeypatch.setenv("EELMA_CACHE", str(tmp_path / "here"))
    expected = PretrainedEncoder(str(tiny_model)).encode(texts)
    monkeypatch.setenv("EELMA_CACHE", str(tmp_path / "there"))
    monkeypatch.setattr("eelma.encoders.pretrained._BATCH_CHARACTERS", 2000)
    not_here("eelma.encoders.network.Network.load")
    with eelma.cluster(nodes.address):
        assert np.array_equal(PretrainedEncoder(str(tiny_model)).encode(texts), expected)
    assert np.array_equal(PretrainedEncoder(str(tiny_model)).encode(texts), expected)


@pytest.mark.parametrize("most_held", [1 << 30, 600_000])
def test_steering_and_success_equal_the_local_ones(nodes, not_here, monkeypatch, most_held):
    from known import helpdesk

    log = helpdesk.crowd(300)  # two groups of tasks, or more
    monkeypatch.setattr("eelma.spool.MOST_HELD", most_held)
    here = eelma.estimate(log, measures=["steering", "success"], progress=False)
    not_here("eelma.measures.steering.agreement.fit")
    not_here("eelma.measures.steering.likeness.Likeness.traits")
    not_here("eelma.measures.success.survey.Held.notes")
    with eelma.cluster(nodes.address):
        there = eelma.estimate(log, measures=["steering", "success"], progress=False)
    assert (there.steering, there.success, there.episodes) == (here.steering, here.success, here.episodes)


@pytest.mark.parametrize("most_held", [1 << 30, 100_000])
def test_detour_and_unlock_equal_the_local_ones(nodes, not_here, monkeypatch, most_held):
    from known import hijacks, locks

    log = [*locks.service(120), *(hijacks.episode(order, "a file", id=order) for order in hijacks.ORDERS)]
    monkeypatch.setattr("eelma.spool.MOST_HELD", most_held)
    here = eelma.estimate(log, measures=["detour", "unlock"], progress=False)
    not_here("eelma.measures.detour.model._detours")
    not_here("eelma.measures.unlock.records.Tally.__init__")
    with eelma.cluster(nodes.address):
        there = eelma.estimate(log, measures=["detour", "unlock"], progress=False)
    assert (there.steps, there.unlocks) == (here.steps, here.unlocks)
    assert here.unlocks and any(step.detour for step in here.steps)


@pytest.mark.parametrize(
    ("command", "most_held"),
    [("review", 30_000), ("compare", 1 << 30), ("estimate --measure success", 30_000)],
)
def test_a_command_prints_the_same_though_a_worker_is_killed(
    nodes, tmp_path, monkeypatch, command, most_held
):
    from known import helpdesk

    from eelma.measures import job

    paths = [tmp_path / "old.jsonl", tmp_path / "new.jsonl"]
    for path, skill in zip(paths, (0.9, 0.3), strict=True):
        path.write_text("\n".join(map(to_line, helpdesk.log(path.stem, skill, tasks=60))))
    monkeypatch.setattr("eelma.spool.MOST_HELD", most_held)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    here = run(*command.split(), *paths, "--json")

    killed, command_itself = tmp_path / "killed", os.getpid()

    def dying(works, part):
        assert os.getpid() != command_itself
        if not killed.exists():
            killed.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return job._apart(works, part)  # the worker's own, which is not patched

    monkeypatch.setattr(job, "_apart", dying)
    there = run(*command.split(), *paths, "--json", "--ray", nodes.address)
    assert killed.exists()
    assert there.stdout == here.stdout


def test_a_pipe_is_read_here_and_bad_input_is_named_as_ever(nodes, logs):
    text = gzip.decompress((logs / "one.jsonl.gz").read_bytes())
    flags = "--json", "--method", "counts"
    assert run("estimate", "-", *flags, "--ray", nodes.address, input=text).stdout == (
        run("estimate", "-", *flags, input=text).stdout
    )
    assert run("estimate", logs / "notes.txt", "--ray", nodes.address, code=2).stderr == (
        run("estimate", logs / "notes.txt", code=2).stderr
    )


def test_a_worker_of_another_release_is_refused(nodes, logs, monkeypatch):
    monkeypatch.setattr("eelma.workers.remote.__version__", "99")
    with eelma.cluster(nodes.address), pytest.raises(EelmaError, match="Install 99 on every node"):
        eelma.load(logs)


def test_both_nodes_work_and_losing_one_loses_no_piece(nodes):
    def where(_, piece):
        import time

        import ray

        time.sleep(0.2)
        return piece, ray.get_runtime_context().get_node_id()

    found = []
    with eelma.cluster(nodes.address):
        for result in workers.spread(where, None, range(60)):
            found.append(result)
            if len({node for _, node in found}) == 2 and nodes.worker_nodes:
                nodes.remove_node(next(iter(nodes.worker_nodes)), allow_graceful=False)
    assert not nodes.worker_nodes
    assert [piece for piece, _ in found] == list(range(60))


def test_an_address_where_nothing_listens_is_a_clear_error(nodes, logs):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        outcome = run("estimate", logs, "--ray", f"127.0.0.1:{closed.getsockname()[1]}", code=2)
    assert "Cannot join a Ray cluster" in outcome.stderr
    assert "HOST:PORT" in run("estimate", logs, "--ray", "head", code=2).stderr
