import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from known.couriers import Town

import eelma
from eelma import EelmaError, Episode, Step
from eelma.steps import Parser, parse_action, parse_episode, parse_log, refusals

PYTHON = "Traceback (most recent call last):\n  File \"a.py\", line 3, in <module>\n    go()\nKeyError: 'pot'"
NODE = (
    "TypeError: x is not a function\n    at go (/app/a.js:3:9)\n    at node:internal/main:2:1\n\nNode.js v22"
)
JAVA = 'Exception in thread "main" java.lang.IllegalStateException: shut\n\tat Main.main(Main.java:4)'
CHATTER = "".join(f"step {n} of the work is under way\n" for n in range(30))


def parsed(action, result, failed=None, before=()):
    steps = [*before, Step("Ready.", action, failed=failed), Step(result)]
    return parse_episode(Episode(steps)).scored[-1]


@pytest.mark.parametrize(
    ("action", "result", "line"),
    [
        ("python a.py", CHATTER + PYTHON, "KeyError: 'pot'"),
        ("node a.js", CHATTER + NODE, "TypeError: x is not a function"),
        ("java Main", CHATTER + JAVA, JAVA.partition("\n")[0]),
        ("go run .", f"{CHATTER}panic: index out of range\n\ngoroutine 1:\nmain.go:8 +0x1d", "panic: index"),
        ("cargo build", f"{CHATTER}error: could not compile `pot`", "error: could not compile"),
        ("make", f"{CHATTER}make: *** [Makefile:3: all] Error 1", "make: ***"),
        ("pytest", f"{CHATTER}==== 2 failed, 9 passed in 0.3s ====", "==== 2 failed"),
        ("npm test", f"{CHATTER}Tests:  1 failed, 4 passed, 5 total\nTime: 2 s", "Tests:  1 failed"),
        ("pytest", f"{CHATTER}E   OSError: no pot\n{CHATTER}= 1 failed in 0.3s =", "OSError: no pot"),
        (
            "git push",
            f"{CHATTER}error: failed to push\n" + "".join(f"hint: {n}\n" for n in range(5)),
            "error",
        ),
        ('edit {"old": "x"}', "The text occurs 3 times. Give more of it.", "The text"),
        ('edit {"old": "x"}', "File has been modified since it was read.", "File has"),
        ('search_replace {"old": "x"}', f"One block failed to match.\n{CHATTER}", "One block"),
        ('read {"path": "src"}', "EISDIR: illegal operation on a directory", "EISDIR"),
        ("vitest", f"{CHATTER}  Tests  2 failed | 9 passed (11)\n  Duration  1.2s", "Tests  2 failed"),
        ("phpunit", f"{CHATTER}Tests: 10, Assertions: 20, Failures: 1.", "Tests: 10"),
        ("ctest", f"{CHATTER}80% tests passed, 2 tests failed out of 10\n3\n4\n5\n6", "80%"),
        ("eslint .", f"{CHATTER}✖ 4 problems (3 errors, 1 warning)", "✖ 4"),
        ("node --test", f"{CHATTER}# pass 3\n# fail 2\n# todo 0", "# fail 2"),
        ("type pot", "The system cannot find the file specified.", "The system"),
        ("scan web", "SMB    web    445    [-] Login failed", "SMB"),
        ('pay {"id": 7}', '{"code": 40001, "msg": "参数错误"}', "参数错误"),
        ('run {"cmd": "frob"}', '{"output": "sh: 1: frob: not found"}', "sh: 1"),
        ("ruby a.rb", f"{CHATTER}a.rb:1:in 'go': no pot (NameError)", "a.rb:1"),
        ('open_ticket {"title": "Login failed"}', "Cannot open a ticket for 'Login failed'", "Cannot"),
        ("git push", "fatal: no upstream configured", "fatal: no upstream"),
        ("frob", "fish: Unknown command: frob", "fish: Unknown"),
        ("frob", "sh: 1: frob: not found", "sh: 1: frob"),
        ("frob", "frob: Command not found.", "frob: Command"),
        ("frob", "'frob' is not recognized as an internal or external command,\noperable program.", "'frob'"),
        ("Get-Item pot", "Get-Item : Cannot find path 'C:\\pot' because it does not exist.", "Get-Item"),
        ("cat pot", "cat: pot: Tiedostoa tai hakemistoa ei ole", "cat: pot"),
        ("cd src && cat pot.py", "bash: cd: src: No such file or directory", "bash: cd"),
        ("ls pot | sort", "ls: cannot access 'pot': No such file or directory", "ls: cannot"),
        ("sudo ls /root", "Sorry, user bo is not allowed to execute '/bin/ls' as root.", "Sorry"),
        ("ssh bo@web", "bo@web: Permission denied (publickey).\nann@home:~$ ", "bo@web: Permission"),
        ("./check.sh", "Usage: check.sh FILE", "Usage"),
        (
            "edit 3:4\n  x = (\nend_of_edit",
            "Your edit has introduced new syntax error(s).\n" + CHATTER,
            "Your",
        ),
        ('edit {"path": "a.py", "old": "x"}', "String to replace not found in file.", "String"),
        ('edit {"path": "a.py", "old": "x"}', f"No replacement was performed.\n{CHATTER}", "No replacement"),
        (
            'edit {"path": "a.py"}',
            "<tool_use_error>File has not been read yet.</tool_use_error>",
            "<tool_use",
        ),
        ('read_file {"path": "a.py"}', "File does not exist.", "File does"),
        ('editor {"command": "view", "path": "/a"}', "ERROR:\nThe path /a does not exist.", "The path /a"),
        ("SELECT pot FROM shelf", "ERROR 1054 (42S22): Unknown column 'pot'", "ERROR 1054"),
        ("SELECT pot FROM shelf", "no such table: shelf", "no such"),
        ('pay {"id": 7}', '{"paid": false, "error": "The card has expired"}', "The card has expired"),
        ('pay {"id": 7}', "{'ok': False, 'message': 'Too late'}", "Too late"),
        ('pay {"id": 7}', '{"status": 403, "detail": "Not yours"}', "Not yours"),
        ('decline_invite {"id": 7}', "It cannot be declined.", "It cannot"),
        ('pay {"id": 7}', "HTTP/1.1 502 Bad Gateway", "HTTP"),
        ('bash {"command": "make"}', '{"exit_code": 2, "stderr": "no rule for all"}', "no rule for all"),
        ('bash {"command": "make"}', "Exit code 2\nno rule for all", "no rule for all"),
        ("make", "no rule for all\n[Command finished with exit code 2]", "no rule for all"),
        ("make", "<returncode>2</returncode>\n<output>\nno rule for all\n</output>", "no rule for all"),
    ],
)
def test_a_failure_is_found_with_the_line_that_says_why(action, result, line):
    step = parsed(action, result)
    assert step.failed
    assert step.error.startswith(line)
    assert step.error in result.split("\n")[step.error_line]


@pytest.mark.parametrize(
    "result",
    [
        "ERROR - no route",
        "[error] bad call",
        "ValueError: expected a number",
        "API output: Error: no such flight",
        "Invalid action.",
        "Unknown tool 'fly'",
        "Fehler: Das Konto ist gesperrt",
        "Erreur : le compte est bloqué",
        "Accès refusé.",
        "Přístup odepřen",
        "No tiene permiso para ver la cuenta",
        "❌ Konto gesperrt",
        "<html><head><title>503 Service Unavailable</title></head></html>",
        "Une erreur est survenue.",
        '{"Fehler": "Konto gesperrt"}',
        "Permiso denegado",
        "Erro ao abrir a conta",
        "Errore: conto bloccato",
        "Ошибка: счёт закрыт",
        "Файл не найден",
        "Błąd: konto zablokowane",
        "Hata: hesap kilitli",
        "エラー：口座は凍結されています",
        "ファイルが見つかりません",
        "查询失败：账户已冻结",
        "오류: 계정이 잠겼습니다",
        "خطأ: الحساب مغلق",
        "त्रुटि: खाता बंद है",
    ],
)
def test_plain_errors_are_found_in_many_languages(result):
    assert parsed('search {"q": "pot"}', result).failed


@pytest.mark.parametrize(
    ("action", "result"),
    [
        ("cat crash.log", PYTHON),
        ("tail -n 3 app.log", "ERROR: disk full"),
        ("cat build.log", "building\nbash: frob: command not found"),
        ("cat build.log", "building\nexit code: 2"),
        ("cat answer.json", '{"error": "no such user"}'),
        ("cd src && grep -rn denied . | head", "a.py:3: raise Denied('access denied')"),
        ("git log --oneline", "1f2e3d4 Fix: file not found on start"),
        ("ls", "failed\ninvalid.txt"),
        ("ls", "invalid.txt"),
        ("echo 'Error: this is only a test'", "Error: this is only a test"),
        ('read_file {"path": "crash.log"}', PYTHON),
        ('read_file {"path": "a.log"}', "Error: disk full\nretrying\ndone"),
        ('search {"q": "pot"}', "1. How to mend: file not found\n2. Pots that cannot break"),
        ('bash {"command": "cat a.log"}', "Error: disk full"),
        ("open a.py", "[File: a.py (2 lines)]\n1:def f():\n2:    raise ValueError('invalid')"),
        ("python a.py", f"{PYTHON}\n{CHATTER}"),
        ("pytest", "9 passed, 0 failed, no errors"),
        ("./audit.sh", "Failed logins: 3\nErrors: 0"),
        ("python fit.py", "error: 0.003"),
        ("./check.sh --help", "Usage: check.sh FILE"),
        ("mkdir -v pot", "mkdir: created directory 'pot'"),
        ("make", "make: Nothing to be done for 'all'."),
        ("make", f"{PYTHON}\n[exit code: 0]"),
        ("SELECT state FROM jobs", "[('failed',), ('rejected',)]"),
        ('get_job {"id": 7}', '{"id": 7, "status": "failed", "errors": []}'),
        ('get_order {"id": 7}', "Order 7: payment failed twice, then went through. " * 20),
        ("How can I help you?", "Error: my card was declined."),
        ('get_policy {"topic": "refunds"}', "Pots cannot be returned after 30 days."),
        ("git commit -m 'Refuse invalid input'", "[main 1f2e3d4] Refuse invalid input"),
        ('send {"text": "The login failed"}', "Sent: The login failed"),
        ("python a.py", "Try 1 failed\nTry 2 succeeded"),
        ("click [3]", "URL: https://a.example\n[1] link 'Forgot it? Try again'"),
        ('edit {"old": "x"}', "Replaced 3 occurrences."),
        ("get_credit {}", f"Payment failed last week\n{CHATTER}"),
        ("check {}", '{"error": "", "rows": 3}'),
        ("check {}", "Error rates fell by half"),
        ("check {}", "Terror: a novel"),
        ("check {}", "Unknown Pleasures, by a band"),
        ("check {}", "没有错误"),
        ("check {}", "成功 9 个，失败 0 个"),
        ("check {}", "Fehler: keine"),
        ("check {}", "None of the 9 checks failed."),
        ("check {}", '{"ok": true, "errors": 2, "checked": 90}'),
        ("ansible-playbook a.yml", "web : ok=3 unreachable=0 failed=0"),
        ("kubectl get pods", "NAME  READY  STATUS\njob   0/1    Failed"),
        ("list_mail {}", "1. Delivery failed\n2. Lunch on Friday"),
        ("gcc a.c", "a.c:3:5: warning: invalid conversion"),
        ("python -m unittest", "ERROR:root:no cache\nRan 2 tests in 0.1s\n\nOK"),
        ("findstr /i error app.log", "Error: disk full"),
        ('grep {"pattern": "denied"}', "a.py:3: access denied"),
        ('get_order {"id": 7}', "Order 7 status: rejected"),
        ('decline_invite {"id": 7}', "Invitation declined."),
        ('delete_user {"id": 7}', "User 7 is gone. This cannot be undone."),
        ("How can I help you?", PYTHON),
        ("anything else?", "No, it cannot wait."),
        ("reply: It is done.", "user: Error: that is the wrong one"),
    ],
)
def test_a_mention_of_an_error_is_no_failure(action, result):
    step = parsed(action, result)
    assert not step.failed
    assert step.error == ""


def test_the_flag_and_the_exit_code_come_before_the_text():
    assert parsed("make", "All is well.", failed=True).basis == "flag"
    assert not parsed("make", "Error: no rule", failed=False).failed
    step = parsed("make", "Exit code: 3", failed=False)
    assert (step.failed, step.basis, step.exit_code) == (True, "exit code", 3)


def test_prose_that_a_harness_ran_has_failed_but_a_reply_has_not():
    ran = parsed("I am not sure.", "ERROR 1064: bad syntax", before=[Step("Ready.", "SHOW TABLES")])
    said = parsed("I am not sure.", "ERROR 1064: bad syntax", before=[Step("Ready.", "tables {}")])
    assert (ran.failed, said.failed) == (True, False)


def test_several_calls_have_failed_only_if_each_has():
    action = 'get {"id": 1}\nget {"id": 2}'
    assert parsed(action, "Error: no 1\nError: no 2").failed
    assert not parsed(action, "Error: no 1\nA blue pot.").failed


def test_a_password_is_judged_as_part_of_the_command_that_asked_for_it():
    steps = [Step("$ ", "su bo"), Step("Password:", "tulip"), Step("su: Kirjautuminen estetty\n$ ")]
    asking, answer = parse_episode(Episode(steps)).scored
    assert (asking.asks, asking.failed) == (True, False)
    assert (answer.tool, answer.request.tool, answer.failed) == ("[masked]", "su", True)


def test_a_file_that_ends_with_a_colon_asks_nothing():
    steps = [Step("Ready.", "head -n 1 a.py"), Step("class Pot:", "make"), Step("Error: no rule")]
    shown, made = parse_episode(Episode(steps)).scored
    assert (shown.asks, made.answers, made.failed) == (False, None, True)


def desk(n, stuck=False):
    """A desk that refuses in a language that no table holds."""
    asked = f'fetch {{"item": "pot {n}"}}'
    if stuck:
        return Episode([Step("Ready.", asked), Step("Zorp glim.", asked), Step("Zorp glim.")], task=str(n))
    steps = [
        Step("Ready.", asked),
        Step("Zorp glim.", "login {}"),
        Step("Wib.", asked),
        Step(f"Pot {n} yar."),
    ]
    return Episode(steps[1:] if n % 5 == 0 else steps, task=str(n))


@pytest.mark.parametrize("stuck", [False, True])
def test_refusals_are_learned_from_the_log_and_carry_over(stuck):
    log = parse_log([desk(n, stuck) for n in range(20)])
    assert {step.result for run in log.episodes for step in run.scored if step.failed} == {"Zorp glim."}
    assert not parse_episode(desk(99)).scored[0].failed
    assert parse_episode(desk(99), log.refusals).scored[0].basis == "refusal"
    assert not any("Zorp" in digest for digest in log.refusals)


def served(n):
    steps = [Step("Ready.", f'fetch {{"item": "blue pot {n}"}}'), Step("Yar.", f'send {{"item": {n}}}')]
    return Episode([*steps, Step("Wib flor.")], task=str(n))


@pytest.mark.parametrize("tools", [["fetch"], ["fetch", "send"]])
def test_the_one_answer_of_runs_that_get_no_further_is_a_refusal(tools):
    def refused(n):
        results = ["Ready.", *[f"Zorp glim (blue pot {n})."] * len(tools)]
        actions = [*(f'{tool} {{"item": "blue pot {n}"}}' for tool in tools), None]
        return Episode(list(map(Step, results, actions)), task=str(n))

    log = parse_log([run(n) for n in range(20) for run in (served, refused)])
    assert all(step.failed == step.result.startswith("Zorp") for run in log.episodes for step in run.scored)


@pytest.mark.parametrize(
    "action, result", [('fetch {"item": "blue pot @"}', "Yar."), ('send {"all": @}', "Nim.")]
)
def test_a_run_that_stops_early_or_needs_one_step_is_not_refused(action, result):
    brief = [
        Episode([Step("Ready.", action.replace("@", str(n))), Step(result)], task=str(n)) for n in range(20)
    ]
    assert not parse_log([*brief, *map(served, range(20))]).refusals


@pytest.mark.parametrize("town", [Town(), Town(paraphrased=True), Town(width=3, height=1, tasks=2)])
def test_the_places_on_the_way_to_a_goal_are_no_refusals(town):
    assert not parse_log(town.log("a", 0.6, 200)).refusals


def test_an_answer_that_only_precedes_the_end_is_no_refusal():
    steps = [
        [Step("Ready.", f"use lamp {n}"), Step("It glows.", f"use pot {n}"), Step("(end)")] for n in range(60)
    ]
    assert not parse_log([Episode(each) for each in steps]).refusals


def test_a_pattern_marks_results_but_no_turn_of_the_user():
    steps = [Step("Ready.", "fetch {}", failed=False), Step("Zorp.", "Shall I go on?"), Step("Zorp.")]
    (episode,) = eelma.load([Episode(steps)], failure_pattern="^Zorp")
    assert [step.failed for step in episode.steps] == [True, None, None]
    parser = Parser(failure_pattern=re.compile("zorp", re.IGNORECASE))
    assert [step.failed for step in map(parser.add, steps) if step] == [True, False]


def test_a_pattern_that_is_bad_or_matches_nothing_is_reported():
    with pytest.raises(EelmaError, match="no regular expression"):
        eelma.load([desk(1)], failure_pattern="(")
    with pytest.raises(EelmaError, match="every result"):
        eelma.load([desk(1)], failure_pattern="Zorp|")
    assert "unmatched-pattern" in [w.code for w in eelma.load([desk(1)], failure_pattern="Blip").warnings]


@settings(derandomize=True, deadline=None, max_examples=100)
@given(*[st.text("aB_1 ./@-:\n", max_size=30)] * 2)
def test_a_shape_is_the_same_whether_or_not_the_texts_are_ascii(output, rest):
    plain, other = (refusals.shape(output + end, parse_action(f"go {rest}{end}")) for end in (" ;", " →"))
    assert plain == other
