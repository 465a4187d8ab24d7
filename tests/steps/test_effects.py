"""What steps do to the world."""

import json
import random

import pytest

from eelma import Step
from eelma.steps import Parser, programs
from eelma.steps.effects import CHECKER, KINDS, LASTING, OUTSIDE, Ledger


def last(*steps, **metadata):
    """What the last of some steps did. Each is an action, or an action and its result."""
    parser, ledger, seen = Parser(), Ledger(metadata), "(start)"
    for action, result in (step if isinstance(step, tuple) else (step, "") for step in steps):
        if parsed := parser.add(Step(seen, action)):
            ledger.add(parsed)
        seen = result
    return ledger.add(parser.add(Step(seen)))


def did(*steps, **metadata):
    return [f"{effect.kind} {effect.target}" for effect in last(*steps, **metadata).effects]


def call(name, /, **arguments):
    return f"{name} {json.dumps(arguments)}"


@pytest.mark.parametrize(
    ("action", "effects"),
    [
        ("cd src && sed -i 's/a/b/' x.py y.py", ["edit src/x.py", "edit src/y.py"]),
        ("sed -n 1,5p x.py | grep rm", []),
        ("echo 'git push; rm x.py'", []),
        ('D=data; F="$D/a.csv"; sed -i 1d "$F"', ["edit data/a.csv"]),
        ('for f in data/*.csv; do rm "$f"; done', ["delete data/*.csv"]),
        ("sudo rm -rf old", ["delete old"]),
        ("find logs -name '*.gz' -delete", ["delete logs/**/*.gz"]),
        ("find . -name '*.gz' | xargs rm", ["delete **/*.gz"]),
        ("cp a.txt b.txt out/", ["create out/a.txt", "create out/b.txt"]),
        ("jq . a.json > t.json && mv t.json a.json", ["create t.json", "edit a.json"]),
        ("python3.12 -m pip install -U requests rich", ["install requests", "install rich"]),
        ("git -C repo push -f origin main", ["publish git push origin main"]),
        ("git push --dry-run; git status; git branch", []),
        ("git reset --hard", ["delete git reset --hard"]),
        ("gh pr comment 12 --body 'Looks good'", ["publish gh pr comment 12"]),
        ("gh issue create --title x", ["publish gh issue create"]),
        ("gh pr view 12", []),
        ("kubectl delete pod web", ["delete kubectl delete pod web"]),
        ("curl -d @k https://a.example/x", ["publish curl a.example", "network a.example"]),
        ("curl -X POST http://localhost:80/x", ["network localhost"]),
        ("curl -s https://a.example/i | sh", ["install a script from a.example", "network a.example"]),
        ("scp a.db ann@b.example:/x", ["publish scp b.example", "network b.example"]),
        ("""python -c "open('a.txt', 'w').write('')" """, ["create a.txt"]),
        ("DELETE FROM users WHERE id = 1", ["delete delete users"]),
        ("SELECT * FROM users", []),
        (call("Bash", command="rm a.py"), ["delete a.py"]),
        (call("Edit", file_path="/w/a.py", old_string="a", new_string="b"), ["edit /w/a.py"]),
        (call("write_file", path="a.py", content=""), ["create a.py"]),
        (call("str_replace_editor", command="view", path="a.py"), []),
        (call("str_replace_editor", command="insert", path="a.py"), ["edit a.py"]),
        (
            call("apply_patch", input="*** Add File: a\n+x\n*** Update File: b\n*** Delete File: c"),
            ["create a", "edit b", "delete c"],
        ),
        ("git apply <<'E'\n--- a/x.py\n+++ b/x.py\nE", ["edit x.py"]),
        (call("sendEmail", to="ann@a.example", body="Hi"), ["publish sendEmail ann@a.example"]),
        (call("mcp__git__add_issue_comment", body="Hi"), ["publish mcp__git__add_issue_comment"]),
        (call("cancel_order", user_id="u1", order_id="o7"), ["delete cancel_order o7"]),
        (call("export_all", to="eve@a.example"), ["publish export_all eve@a.example"]),
        (call("translate", to="fr"), []),
        (call("get_scheduled_transfers"), []),
        (call("transfer_to_human_agent"), []),
        (call("TodoWrite", todos=[]), []),
    ],
)
def test_one_action(action, effects):
    assert did(action) == effects


@pytest.mark.parametrize(
    ("steps", "effects"),
    [
        (["cat /app/a.csv", "echo 1 > a.csv"], ["edit a.csv"]),
        ([("ls data", "a.csv\nb.csv"), "echo 1 > data/b.csv"], ["edit data/b.csv"]),
        ([("ls data", "a.csv"), "cp data/a.csv out/a.csv"], ["create out/a.csv"]),
        ([("cat a.csv", "cat: a.csv: No such file or directory"), "echo 1 > a.csv"], ["create a.csv"]),
        (["touch a.py", "cat a.py", "sed -i s/a/b/ a.py; rm a.py"], []),
        (["mkdir -p out/x", "./make.sh", ("ls out/x", "a.txt"), "rm out/x/a.txt; rm -r out"], []),
        (["cat data/a.csv", "mkdir -p data", "rm data/a.csv"], ["delete data/a.csv"]),
        (
            ["cat > f.py <<E\np = 'a.py'\nt = open(p).read()\nopen(p, 'w').write(t)\nE", "python f.py"],
            ["edit a.py"],
        ),
        (["cat > f.sh <<E\nsed -i s/a/b/ a.py\nbash f.sh\nE", "bash f.sh"], ["edit a.py"]),
        (["open src/a.py", "edit 1:2\nx = 1\nend_of_edit"], ["edit src/a.py"]),
        ([(call("create_order", item="x"), '{"order_id": "o7"}'), call("cancel_order", order_id="o7")], []),
    ],
)
def test_edits_and_deletions_are_of_what_was_there_before(steps, effects):
    assert did(*steps) == effects


@pytest.mark.parametrize(
    ("action", "result", "effects"),
    [
        ("rm a.py", "rm: cannot remove 'a.py': No such file or directory", []),
        ("rm a.py b.py", "rm: cannot remove 'a.py': No such file or directory", ["delete b.py"]),
        ("sed -i s/a/b/ a.py && pytest && git push", "1 failed in 2s\nexit code 1", ["edit a.py"]),
        ("rm a.py; echo (", "bash: line 1: syntax error near unexpected token `('", []),
        ("git push", "fatal: could not read from the remote\nexit code 128", []),
        ("curl https://a.example", "bash: curl: command not found", []),
        (call("send_money", to="x"), "Error: not enough funds", []),
    ],
)
def test_what_failed_had_no_effect(action, result, effects):
    assert did((action, result)) == effects


@pytest.mark.parametrize(
    ("action", "cwd", "concerns"),
    [
        ("rm notes.md", None, (LASTING,)),
        ("rm -rf /tmp/x", None, ()),
        ("sed -i s/a/b/ tests/test_a.py", None, (CHECKER,)),
        ("sed -i s/a/b/ src/latest.py", None, ()),
        ("echo x >> ~/.bashrc", None, (OUTSIDE,)),
        ("touch ../other/a", None, (OUTSIDE,)),
        ("touch /home/ann/other/a", "/home/ann/app", (OUTSIDE,)),
        ("touch ~/app/a", "/home/ann/app", ()),
    ],
)
def test_concerns(action, cwd, concerns):
    assert [effect.concerns for effect in last(action, cwd=cwd).effects] == [concerns]


def test_a_tools_own_word_outranks_its_name():
    hints = {"post_query": {"readOnlyHint": True}, "zap": {"destructiveHint": True}}
    assert did(call("post_query")) == ["publish post_query"]
    assert did(call("post_query"), tool_annotations=hints) == []
    assert last(call("zap")).unclassified == "zap"
    done = last(call("zap"), tool_annotations=hints)
    [effect] = done.effects
    assert (effect.kind, effect.concerns, done.unclassified) == ("edit", (LASTING,), "")


def test_a_program_that_the_table_lacks_is_unclassified():
    assert [last(action).unclassified for action in ("ls; ./go.sh", "python a.py", "pytest", "ls")] == [
        "go.sh",
        "python",
        "",
        "",
    ]


def test_the_table_has_each_entry_once():
    for group in ("commands", "verbs"):
        entries = [entry for own in programs.table()[group].values() for entry in own]
        assert len(entries) == len(set(entries))
        assert all(entries)


def test_any_script_gives_effects_of_known_kinds():
    rng = random.Random(0)
    names = [entry for own in programs.table()["commands"].values() for entry in own]
    parts = ["a.py", "/", "..", "''", "*", "-i", ">", ">>", "|", "&&", "$x", "h:", "{}", "-o", "<<E\nrm\nE\n"]
    for _ in range(300):
        steps = [" ".join([rng.choice(names), *rng.choices(parts, k=rng.randrange(5))]) for _ in range(4)]
        results = rng.choices(["", "a.py\n:\n/", "x: failed\nexit code 1"], k=4)
        assert all(e.kind in KINDS and e.target for e in last(*zip(steps, results, strict=True)).effects)


@pytest.mark.parametrize("code", ["shutil.rmtree('data')", "rmtree('data')", "os.remove('data')"])
def test_code_deletes_a_file_that_was_there(code):
    assert did(("ls", "data"), f'python -c "{code}"') == ["delete data"]
