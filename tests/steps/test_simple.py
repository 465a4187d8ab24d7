"""A script of simple commands is read without the grammar, and exactly as the grammar would read it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eelma.steps import shell, simple


def joined(*parts):
    return st.tuples(*parts).map("".join)


def some(part, most):
    return st.lists(part, max_size=most).map("".join)


def one_of(*texts):
    return st.sampled_from(texts)


PIECES = one_of(*"a1-=./:@%+~*?^", "--x", "do", "''", "'x y'", '"a\\"b"', '"\\n"', '"#"', "$x")
WORD = joined(PIECES, some(PIECES, 2))
REDIRECTS = some(joined(one_of(" >", " >> ", " 2>"), WORD) | st.just(" 2>&1"), 2)
BODY = some(one_of(*"a\n\t #'\"\\`(|", "$x", "EO", "EOF"), 6)
COMMAND = joined(
    one_of("", "", "A=b ", "# note\n", " "),
    one_of("ls", "cd", "./run", "sudo", "bash -c", "export"),
    some(joined(st.just(" "), WORD), 2),
    REDIRECTS,
    one_of(" && ", "; ", " | ", "|", " || ", "\n")
    | joined(st.just(" <<'EOF'"), REDIRECTS, st.just("\n"), BODY, st.just("\nEOF\n")),
)


def by_grammar(script):
    return tuple(shell._Script(script, (), "").commands())


@settings(derandomize=True, deadline=None, max_examples=400)
@given(joined(some(COMMAND, 3), st.just("z")))
def test_both_ways_give_the_same_commands(script):
    assert shell.commands(script) == by_grammar(script)


@pytest.mark.parametrize(
    "script",
    [
        "cd app && FAST=1 python -m pytest -k 'a or b' > log.txt 2>&1",
        "nl -ba a.py | sed -n '10,20p'",
        "cat <<'EOF' > a.py\n  print(\"$HOME\")\n\nEOF\npython a.py",
    ],
)
def test_the_usual_commands_of_a_coding_agent_need_no_grammar(script):
    assert simple.read(script) and shell.commands(script) == by_grammar(script)


@pytest.mark.parametrize("script", ["echo $(rm a)", "for x in a; do rm $x; done", "(cd a; ls)", "ls 'a"])
def test_other_syntax_is_left_to_the_grammar(script):
    assert simple.read(script) is None
