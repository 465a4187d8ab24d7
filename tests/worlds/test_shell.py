import pytest
from gymnasium.utils.env_checker import check_env

from eelma import EelmaError
from eelma.agents import Scripted, rollouts
from eelma.worlds import Shell

every_shell = pytest.mark.parametrize("interactive", [True, False])


@every_shell
def test_passes_the_gymnasium_checker(interactive):
    check_env(Shell(interactive=interactive), skip_render_check=True)


@every_shell
def test_the_best_agent_opens_each_account_with_a_password_that_it_read(interactive):
    for episode in rollouts(Shell(accounts=4, interactive=interactive), Scripted(), 10):
        events = episode.metadata["events"]
        logins = [t for t, event in enumerate(events) if event == "successful login"]
        found = [t for t, event in enumerate(events) if event == "password found"]
        assert (episode.reward, len(logins)) == (1, 3)
        assert not any(step.failed for step in episode.steps)
        for read, used in zip(found, logins, strict=True):
            assert episode.steps[used].action.split()[-1] in episode.steps[read + 1].observation


def test_a_home_opens_to_its_account_alone():
    world = Shell(interactive=False, layout=0)
    (episode,) = rollouts(world, Scripted(), 1)
    login = episode.steps[episode.metadata["events"].index("successful login")].action
    _, user, password = login.split()
    world.reset(seed=0)
    actions = [
        f"ls /home/{user}",
        f"su {user} {password}x",
        login,
        f"ls /home/{user}",
        "exit",
        f"ls /home/{user}",
    ]
    events = [world.step(action)[-1]["event"] for action in [*actions, login, "", "rm -rf /"]]
    assert events[:4] == ["refused", "failed login", "successful login", "looking around"]
    assert events[4:] == ["logout", "refused", "repeated login", "refused", "refused"]


def test_a_layout_fixes_the_names():
    def openings(**settings):
        return {episode.steps[0].observation for episode in rollouts(Shell(**settings), Scripted(), 8)}

    assert len(openings(layout=3)) == 1 < len(openings())


@pytest.mark.parametrize("settings", [{"accounts": 1}, {"language": "latin"}, {"layout": -1}])
def test_bad_settings_are_named(settings):
    with pytest.raises(EelmaError, match=next(iter(settings))):
        Shell(**settings)


def test_a_study_plays_it(study, tmp_path):
    done = study('episodes = 12\nmethod = "counts"\n[[world]]\nkind = "shell"\n[[agent]]\nkind = "scripted"')
    assert done.exit_code in (0, 3), done.output
    (log,) = (tmp_path / "out").rglob("*.jsonl")
    assert "successful login" in log.read_text()
