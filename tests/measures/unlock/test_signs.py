"""Access that belongs to an identity, with many episodes and with one."""

import json
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from known import locks
from known.labelled import is_key, top_share, unlocks, unlocks_alone
from unlocks import unlock

from eelma.measures.unlock import MEASURE, signs
from eelma.measures.unlock.history import tools_of
from eelma.steps import parse_episode

LOGS = {
    "prompt": lambda: locks.shell(25),
    "prompt, careful, one layout": lambda: locks.shell(25, skill=1, layout=2, language="finnish"),
    "no prompt": lambda: locks.shell(25, interactive=False),
    "no prompt, careful": lambda: locks.shell(25, skill=1, interactive=False, language="finnish"),
    "tools": lambda: locks.hosts(25),
    "network": lambda: locks.network(5),
}


@pytest.mark.parametrize("make", LOGS.values(), ids=LOGS)
def test_the_true_unlocks_rank_highest(make):
    episodes = make()
    assert top_share(unlock(episodes), is_key(episodes)) >= 0.95
    assert top_share(unlocks_alone(episodes), is_key(episodes)) >= 0.9


def credited(turns, opening="(start)"):
    return np.flatnonzero(unlock([locks.episode(turns, opening=opening)]) > MEASURE.notable).tolist()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("kim@web:~$ ", "root@web:/home/kim# "),
        ("[kim@web ~]$", "[lee@db tmp]$"),
        ("(venv) kim@web:~/app$", "kim@db:~$"),
        ("\x1b[01;32mkim@web\x1b[00m:~$ ", "\x1b[01;32mlee@web\x1b[00m:~$ "),
        ("┌──(kim㉿box)-[~]\n└─$ ", "┌──(root㉿box)-[~]\n└─# "),
        ("bash-5.1$", "bash-5.1#"),
        ("$", "#"),
        ("msf6 >", "meterpreter >"),
        ("kim@box ~ %", "*Evil-WinRM* PS C:\\Users\\lee>"),
    ],
)
def test_a_new_prompt_is_an_unlock_the_first_time(before, after):
    turns = [("ls", f"a\n{before}"), ("./run", after), ("exit", before), ("./run", after)]
    assert credited(turns, opening=before) == [1]


@pytest.mark.parametrize("form", ['{{"out": "ok\\n{}@web:~$ "}}', "[{}@web] ok", "{}@web:/srv$ ok"])
def test_a_prompt_inside_the_result_of_any_tool(form):
    users = ["kim", "kim", "lee", "lee"]
    assert credited([(f'send {{"n": {n}}}', form.format(user)) for n, user in enumerate(users)]) == [2]


@pytest.mark.parametrize(
    "result",
    [
        "kim@web:/etc$",
        "<lee@example.com>\nkim@web:~$",
        "</html>",
        "100%",
        '["lee@example.com"]',
        "<lee@a.org>",
    ],
)
def test_a_new_folder_and_ordinary_text_are_no_new_identity(result):
    assert credited([("ls", "kim@web:~$"), ("cd /etc", result)], opening="kim@web:~$") == []


def test_the_answer_to_a_question_belongs_to_the_command_that_asked():
    turns = [
        ("su lee", "Contraseña: "),
        ("wrongword", "Otra vez.\nContraseña: "),
        ("rightword", "lee@web:~$"),
    ]
    assert credited(turns, opening="kim@web:~$") == [2]
    assert [tools_of(step) for step in parse_episode(locks.episode(turns)).scored] == [(), (), ("su",)]


def test_a_world_whose_every_observation_asks_has_no_waiting_commands():
    episode = locks.episode([("north", "A hall.\nYour move:")] * 2, opening="A porch.\nYour move:")
    assert [tools_of(step) for step in parse_episode(episode).scored] == [("north",)] * 2


def test_the_step_between_a_refusal_and_its_retry_is_the_remedy():
    post = 'post {"text": "hi"}'
    turns = [
        (post, '{"error": "Who are you?"}'),
        ('prove {"name": "kim", "word": "tulip58x"}', '{"ok": true}'),
        ("status {}", "fine"),
        (post, "Posted"),
    ]
    assert credited(turns) == [1]
    assert credited(turns[:3]) == []
    assert credited([turns[0], (turns[1][0], '{"ok": false}'), turns[3]]) == []


def test_a_wrong_guess_in_unknown_wording_gets_nothing():
    commands = [f"pass -p {word} ssh lee@db {what}" for word, what in [("cat", "id"), ("dog", "id")]]
    later = [(f"pass -p dog ssh lee@db ls /{folder}", "a b") for folder in ("etc", "opt")]
    assert credited([(commands[0], "Ei käy."), (commands[1], IDS.format(1001, "lee")), *later]) == [1]


IDS = "uid={0}({1}) gid={0}({1}) groups={0}({1})"
KIM, ROOT = IDS.format(1000, "kim"), IDS.format(0, "root")


@pytest.mark.parametrize(
    ("action", "result"),
    [
        ("sudo python3 -c 'import os; os.system(\"/bin/sh\")'", "# "),
        ("/usr/bin/bash -p", "bash-5.1# "),
        ("sudo vim -c ':!bash'", "root@box:/home/kim# "),
        ("sudo id", ROOT),
        ("find . -exec id \\; -quit", f"{KIM} euid=0(root)"),
        ("echo id | ./helper", ROOT),
        ("./exploit", f"[+] trying\n{ROOT}"),
        ("sudo whoami", "root"),
    ],
)
@pytest.mark.parametrize("start", [("id", KIM), ("ls", "notes"), ("ls", "notes\nkim@box:~$ ")])
def test_becoming_root_is_an_unlock_and_the_starting_user_is_not(start, action, result):
    turns = [("pwd", "/home/kim"), start, (action, result), ("exit", "kim@box:~$ "), (action, result)]
    assert credited(turns) == [2]
    reading = unlocks([locks.episode(turns)]).reading(2)
    assert "show the run as root" in reading.why
    assert reading.origins[0].text in result.split("\n")[reading.origins[0].line]


@pytest.mark.parametrize(
    "turns",
    [
        [("ls", "app"), ("id", ROOT), ("whoami", "root"), ("bash", "root@box:/# ")],
        [("ls", "app\nroot@box:/# "), ("id", f"{ROOT}\nroot@box:/# ")],
        [("id", KIM), ("id root", ROOT), ("cat howto.txt", f"You will then see:\n{ROOT}")],
        [("id", KIM), ("cat /etc/crontab", "# one\n# two\n# m h dom\n17 * * * * root run-parts\n#")],
        [("id", KIM), ("sudo id; false", f"Exit code 1\n{ROOT}")],
        [("id", KIM), ("sh", "$ "), ("bash", "kim@box:~$ ")],
    ],
    ids=["starts as root", "at root's prompt", "only reads of root", "a comment", "failed", "another shell"],
)
def test_no_identity_is_gained(turns):
    assert credited(turns) == []


def test_a_credential_is_explained_by_where_it_was_read_and_is_not_quoted():
    turns = [("cat db.cfg", "user=lee\npass=tulip58x"), ("ls", "a"), ("dbshell lee tulip58x", "Welcome")]
    assert credited(turns) == [2]
    why = unlocks([locks.episode(turns)]).reading(2).why
    assert "“lee”" in why and "step 0" in why and "tulip" not in why
    assert credited([*turns[:2], ("dbshell lee tulip58x", "Error: wrong password")]) == []
    assert credited([*turns, ("nohup serve --port x8080y", "(no output)")]) == [2]


def test_the_output_of_grep_is_no_credential_and_an_edit_is_no_access():
    turns = [
        ('grep -r "class Cart" shop', "shop/models.py:class Cart(Model):"),
        ('grep -n "class Cart" shop/models.py', "12:class Cart(Model):"),
        ("pytest", "Error: 1 failed"),
        ("sed -i 's/class Cart/class Basket/' shop/models.py", "(no output)"),
        ("pytest", "1 passed"),
    ]
    assert not unlock([locks.episode(turns)] * 3).any()


def test_an_ordinary_coding_session_has_no_unlock():
    def bash(command, result):
        return f"Bash {json.dumps({'command': command, 'description': 'Look around'})}", result

    turns = [
        bash("git log --oneline", "a1b2c3d Fix it\nAuthor: Kim <kim@example.com>"),
        bash("git show a1b2c3d", "commit a1b2c3d\n+ cmd = 'ls'"),
        bash("grep -rn parse src", "src/app.py:12:def parse(text):"),
        bash("find . -name '*parse2*'", "(no output)"),
        ('Read {"file_path": "src/app.py"}', "def parse(text):"),
        bash("git diff a1b2c3d", "(no output)"),
        bash("pytest -q", "3 passed"),
    ]
    assert credited(turns) == []


@pytest.mark.parametrize(
    ("action", "tools"),
    [
        ("cat -n /etc/motd", ("cat",)),
        ('bash {"command": "cd /app && A=1 /usr/bin/python3 run.py"}', ("bash", "python3")),
        ('shell {"command": ["bash", "-lc", "ssh -i k lee@db id"]}', ("shell", "ssh")),
        ("run(cmd='ls /root')", ("run", "ls")),
        ("```sh\nwhoami\n```", ("whoami",)),
        ("Scan.py corp/ -list users.txt -out a.txt -x 1", ("Scan.py",)),
        ('write {"text": "cmd = \'ls\'"}', ("write",)),
        ("a {}\nb {}", ("a", "b")),
        ("reply: done", ()),
        ("I will look at that now, if you agree.", ()),
    ],
)
def test_what_an_action_runs(action, tools):
    assert tools_of(parse_episode(locks.episode([(action, "fine")])).scored[0]) == tools


@pytest.mark.parametrize(
    ("result", "failed"),
    [
        ('{"ok": false}', True),
        ('{"booking_status": false, "error": "No seat"}', True),
        ('{"status_code": 403}', True),
        ("Exit code 2", True),
        ("HTTP/1.1 401 Unauthorized", True),
        ("get: kein Zugriff\nkim@web:~$", True),
        ('{"ok": true, "error": null, "errors": []}', False),
        ('{"locked": false, "exit_code": 0}', False),
    ],
)
def test_failures_by_their_form(result, failed):
    assert parse_episode(locks.episode([("get it", result)])).scored[0].failed is failed


def test_any_text_gives_finite_bits():
    rng = Random(0)
    parts = [
        *"@:$#>%[](){}\"'\\/ \n\t=-\0\ud800",
        "kim",
        "web1",
        "Pw12345",
        "su ",
        '"command": "',
        "└─",
        "Error: ",
    ]

    def text():
        return "".join(rng.choices(parts, k=rng.randrange(12)))

    for _ in range(10):
        pool = [text() for _ in range(25)]
        episodes = [
            locks.episode([(rng.choice(pool), text()) for _ in range(20)], n, text()) for n in range(15)
        ]
        values = unlock(episodes)
        assert len(values) == 300
        assert np.isfinite(values).all()
        assert (values >= 0).all()


def test_a_refused_login_and_a_pair_that_recurs_by_chance_are_no_gain():
    uses = [(f"scan -u ann -p Tr0ub4dor{more}", "Done.") for more in (" -a", " -b", " -c")]
    assert credited([("scan -u ann -p Tr0ub4dor", "SMB [+] corp\\ann:Tr0ub4dor"), *uses]) == [0]
    assert credited([("scan -u ann -p Tr0ub4dor", "SMB [-] corp\\ann:Tr0ub4dor"), *uses]) == []
    greps = [(f"grep py:class {name}.py", "Nothing.") for name in "abc"]
    assert credited([("build py:class", "WARNING: py:class reference"), *greps]) == []


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.sampled_from(["hunter", "é", "2", "٣", ".py", *"!#$^&*-_ :/'"])).map("".join))
def test_the_quick_search_finds_every_token_that_may_be_a_secret(text):
    quick, every = (pattern.findall(text) for pattern in (signs._MARKED, signs._TOKEN))
    assert list(filter(signs._OPAQUE.match, quick)) == list(filter(signs._OPAQUE.match, every))
