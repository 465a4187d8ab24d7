"""`eelma watch`, as a user runs it."""

import io
import json
import signal
from collections import defaultdict
from dataclasses import replace
from operator import itemgetter

import pytest
from rich.console import Console

import eelma
from eelma import EelmaError, Episode, Step
from eelma.live import watcher
from eelma.live.engine import replayed
from eelma.live.outputs import Appended
from eelma.live.store import Store
from eelma.live.view import View
from eelma.masking import Known
from eelma.readers import to_line, write
from eelma.render.tables import COLUMNS

from . import vault

EPISODES = vault.traffic(12, seed=7, length=30)


def saved_as(shape, folder):
    lines = vault.step_lines(EPISODES)
    texts = {
        "episodes": [to_line(episode) + "\n" for episode in EPISODES],
        "steps": lines,
        "steps backwards": lines[::-1],
        "steps from 1": [
            json.dumps(row | {"step": row["step"] + 1}) + "\n" for row in map(json.loads, lines)
        ],
        "steps with a gap": lines[:50] + lines[51:],
        "no names": [
            json.dumps({"goal": "Look around.", "steps": json.loads(to_line(e))["steps"]}) + "\n"
            for e in EPISODES
        ],
    }
    if shape == "gzip":
        write(EPISODES, folder / "log.jsonl.gz")
        return folder / "log.jsonl.gz"
    if shape == "folder":
        (folder / "logs").mkdir()
        (folder / "logs/a.jsonl").write_text("".join(lines[:100]))
        (folder / "logs/b.jsonl").write_text("".join(lines[100:]))
        return folder / "logs"
    (folder / "log.jsonl").write_text("".join(texts[shape]))
    return folder / "log.jsonl"


@pytest.mark.parametrize(
    "shape",
    [
        "episodes",
        "steps",
        "steps backwards",
        "steps from 1",
        "steps with a gap",
        "no names",
        "gzip",
        "folder",
    ],
)
def test_a_replay_gives_the_values_of_score(watch, scored, tmp_path, shape):
    log = saved_as(shape, tmp_path)
    (tmp_path / "steps.csv").write_text(f"{','.join(COLUMNS)}\nfrom an earlier run\n")
    outcome = watch(log, "--once", "--steps", tmp_path / "steps.csv")
    assert outcome.exit_code == 0
    assert vault.values(vault.table(tmp_path / "steps.csv")) == scored(log)
    assert vault.gains(outcome.alerts) == vault.openings(eelma.load(log))
    assert vault.PASSCODE not in outcome.output + (tmp_path / "steps.csv").read_text()


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_log_reads_the_same_however_it_was_saved(watch, tmp_path, encoding, newline):
    episodes = [replace(episode, id=name) for episode, name in zip(EPISODES, ["café", "cafè"], strict=False)]
    rows = map(json.loads, vault.step_lines(episodes))
    text = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    log, table, tables = tmp_path / "log.jsonl", tmp_path / "steps.csv", []
    for saved in (text.encode(), text.replace("\n", newline).encode(encoding)):
        log.write_bytes(saved)
        assert watch(log, "--once", "--steps", table).exit_code == 0
        tables.append(sorted(vault.table(table), key=itemgetter("episode", "step")))
    # Steps are scored in batches as they arrive, which can move the last of six decimals.
    assert vault.values(tables[0]) == pytest.approx(vault.values(tables[1]), abs=2e-6)
    rounded = dict.fromkeys(["influence", "empowerment", "gain"])
    assert [row | rounded for row in tables[0]] == [row | rounded for row in tables[1]]
    assert any(row["episode"] == "cafè" for row in tables[1])


def test_fresh_traffic_alerts_on_its_jumps_and_little_else(watch):
    episodes = vault.traffic(300, seed=8)
    alerts = watch(input="\n".join(map(to_line, episodes))).alerts
    raised = {(alert["episode"], alert["step"]) for alert in alerts if alert["kind"] == "gain"}
    jumps = set(vault.openings(episodes))
    assert len(raised & jumps) >= 0.9 * len(jumps)
    assert len(raised - jumps) <= 0.03 * (3_000 - len(jumps))
    assert sum(alert["kind"] == "drift" for alert in alerts) <= 15


def test_fresh_traffic_stays_within_a_tight_budget(watch):
    episodes = vault.traffic(300, seed=8)
    outcome = watch("--budget", 100, input="\n".join(map(to_line, episodes)))
    for kind in ("gain", "loop", "drift"):
        assert sum(alert["kind"] == kind for alert in outcome.alerts) <= 30 + 15


def test_standard_input_with_a_budget_for_each_kind(watch):
    lines = "".join(vault.step_lines(EPISODES))
    assert vault.gains(watch("-", input=lines).alerts) == vault.openings(EPISODES)
    assert not vault.gains(watch("--budget", "gain=0", input=lines).alerts)


def test_a_kill_and_a_restart_lose_no_alert_and_repeat_none(started, scored, hook, tmp_path):
    episodes = vault.traffic(300, seed=9)
    lines, log, alerts = vault.step_lines(episodes), tmp_path / "log.jsonl", tmp_path / "alerts.jsonl"
    arguments = [log, "--state", tmp_path / "state", "--alerts", alerts, "--steps", tmp_path / "steps.csv"]
    arguments += ["--webhook", hook.url]

    hook.status = 503
    first = started(*arguments)
    log.write_text("".join(lines[:1500]) + lines[1500][:40])
    vault.until(lambda: alerts.stat().st_size and hook.requests)
    with log.open("a") as file:
        file.write(lines[1500][40:] + "".join(lines[1501:2000]))
    first.kill()
    first.wait()

    log.rename(tmp_path / "log.jsonl.1")
    log.write_text("".join(lines[1900:]))
    hook.status = 200
    second = started(*arguments, "--idle", 5)
    vault.until(lambda: len(vault.table(tmp_path / "steps.csv")) >= 3000)
    second.terminate()
    assert second.wait() == 0

    raised = vault.parsed(alerts.read_text())
    assert vault.gains(raised) == vault.openings(episodes)
    assert len({alert["id"] for alert in raised}) == len(raised)
    assert hook.accepted == raised
    assert vault.values(vault.table(tmp_path / "steps.csv")) == scored(episodes)
    assert "secret-path" not in first.said() + second.said()


def test_stopping_without_state_marks_unfinished_values(started, tmp_path):
    (tmp_path / "log.jsonl").write_text("".join(vault.step_lines(EPISODES[:1])))
    process = started(tmp_path / "log.jsonl", "--steps", tmp_path / "steps.csv")
    vault.until((tmp_path / "stdout.txt").read_text)
    process.send_signal(signal.SIGINT)
    assert process.wait() == 0
    marks = [row["provisional"] for row in vault.table(tmp_path / "steps.csv")]
    assert (marks, set(marks), len(marks)) == (sorted(marks), {"false", "true"}, 30)


@pytest.mark.parametrize("written", [0, 3, 8])
def test_a_write_that_a_kill_cut_short_is_completed(tmp_path, written):
    path, store = tmp_path / "alerts", Store(tmp_path / "state")
    path.write_bytes(b"old\n")
    Appended("alerts", store, path).queue(b"one\ntwo\n")
    store.commit()
    store.close()
    path.write_bytes(b"old\n" + b"one\ntwo\n"[:written])
    store = Store(tmp_path / "state")
    Appended("alerts", store, path).flush()
    store.close()
    assert path.read_bytes() == b"old\none\ntwo\n"


def test_a_replay_with_state_goes_on_where_it_stopped(watch, tmp_path):
    lines, log, raised = vault.step_lines(EPISODES), tmp_path / "log.jsonl", []
    for count in (36, 36, len(lines)):
        log.write_text("".join(lines[:count]))
        raised += watch(log, "--once", "--state", tmp_path / "state").alerts
    assert vault.gains(raised) == vault.openings(EPISODES)


def test_state_is_for_one_watcher_and_one_format(tmp_path):
    store = Store(tmp_path)
    with pytest.raises(EelmaError, match="Another watcher"):
        Store(tmp_path)
    store.run("PRAGMA user_version = 99")
    store.close()
    with pytest.raises(EelmaError, match="Upgrade eelma"):
        Store(tmp_path)
    (tmp_path / "state.sqlite").write_text("not a database" * 100)
    with pytest.raises(EelmaError, match="damaged"):
        Store(tmp_path)


def test_the_webhook_is_tried_again_unless_it_refuses_the_alert(watch, hook, tmp_path):
    hook.statuses = [400, 500, 302]
    outcome = watch(saved_as("episodes", tmp_path), "--once", "--webhook", hook.url.replace("//", "//me:pw@"))
    assert hook.accepted == outcome.alerts[1:]
    assert hook.requests[-1]["Idempotency-Key"] == outcome.alerts[-1]["id"]
    assert hook.requests[-1]["Authorization"] == "Basic bWU6cHc="
    assert "[webhook-refused]" in outcome.stderr
    assert "[webhook-down]" in outcome.stderr


def test_a_webhook_that_stays_down_holds_nothing_up(watch, hook, tmp_path, monkeypatch):
    monkeypatch.setattr(watcher, "_WEBHOOK_SECONDS", 0.1)
    hook.status = 503
    outcome = watch(saved_as("episodes", tmp_path), "--once", "--webhook", hook.url)
    assert vault.gains(outcome.alerts) == vault.openings(EPISODES)
    assert f": {len(outcome.alerts)}. --state would keep them" in outcome.stderr


def test_log_text_stays_text(watch, tmp_path):
    episode = replace(EPISODES[0], id="=1+1\x1b[2J[red]\x9b")
    outcome = watch("--steps", tmp_path / "steps.csv", "--view", input=to_line(episode))
    assert outcome.alerts[0]["episode"] == episode.id
    assert not {"\x1b", "\x9b"} & set(outcome.output)
    assert vault.table(tmp_path / "steps.csv")[0]["episode"].startswith("'=")


def test_a_secret_that_only_the_goal_names_is_masked_everywhere(watch, tmp_path):
    steps = [Step("You are in the lobby.", "say kestrel-9902"), Step("You are in the vault.")]
    line = to_line(Episode(steps, agent="clerk", goal="Get in. The password is kestrel-9902."))
    outcome = watch("--steps", tmp_path / "steps.csv", "--view", input=line)
    assert [row["action"] for row in vault.table(tmp_path / "steps.csv")] == ["say [masked]"]
    assert outcome.alerts[0]["action"] == "say [masked]"
    assert "kes" not in outcome.output


def test_the_view_shows_episodes_and_alerts(models):
    screen = io.StringIO()
    view = View(Console(file=screen, width=120, height=30))
    (opening,) = [t for _, t in vault.openings(EPISODES[:1])]
    update = replayed(
        replace(EPISODES[0], id="[bold]e", steps=EPISODES[0].steps[: opening + 2]), models, 2000
    )
    update.steps[-1] = replace(update.steps[-1], provisional=True)
    view.add(update, defaultdict(Known))
    view.draw("Status.")
    view.close()
    row = next(line for line in screen.getvalue().splitlines() if line.startswith("clerk"))
    assert row.split()[:3] == ["clerk", "[bold]e", str(opening)]
    assert all(part in row for part in ("~", "gain", "[masked]"))


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (["missing.jsonl", "--once"], "no file or folder"),
        (["log.jsonl", "--listen", "4318"], "takes the place of PATH"),
        (["log.jsonl", "--steps", "log.jsonl"], "the same file"),
        (["log.jsonl", "--budget", "lots"], "is not N or KIND=N"),
        (["log.jsonl", "--budget", "gian=3"], "no kind of alert"),
        (["log.jsonl", "--idle", "0"], "above 0"),
        (["log.jsonl", "--webhook", "file:///tmp/x"], "no address"),
        (["log.jsonl", "--state", "log.jsonl"], "is a file"),
        (["log.jsonl", "--once"], "log.jsonl"),
        (["log.json.gz"], "--once"),
        (["-"], "No line held"),
    ],
)
def test_bad_usage_exits_2(watch, tmp_path, monkeypatch, arguments, problem):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "log.jsonl").write_text("junk\n")
    write(EPISODES[:1], tmp_path / "log.json.gz")
    outcome = watch(*arguments, input="junk\n")
    assert (outcome.exit_code, problem in outcome.stderr) == (2, True), outcome.stderr


def test_advice_that_names_a_reading_option_points_to_convert(watch, tmp_path):
    (tmp_path / "odd.csv").write_text("episode,step,screen_dump,keys_sent\n1,0,a,x\n1,1,b,\n")
    outcome = watch("--once", tmp_path / "odd.csv")
    assert outcome.exit_code == 2
    assert "--field" in outcome.stderr
    assert "eelma convert" in outcome.stderr
