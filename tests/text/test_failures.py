import pytest

from eelma import Episode, Step
from eelma.text.failures import failed, is_error


@pytest.mark.parametrize(
    "text",
    [
        "Error: user not found",
        "ERROR - no route",
        "[error] bad call",
        "ValueError: expected a number",
        '{"error": "not found"}',
        "API output: Error: no such flight",
        "Traceback (most recent call last):\n  File",
        "Invalid action.",
        "Unknown tool 'fly'",
        "bash: fly: command not found",
        "fatal: not a git repository",
    ],
)
def test_plain_error_messages(text):
    assert is_error(text)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "No errors found",
        '{"error": null, "rows": 3}',
        '{"error": "", "rows": 3}',
        "Error rates fell by half",
        "Terror: a novel",
        "def f():\n    raise ValueError: x",
        "Unknown Pleasures, by a band",
    ],
)
def test_text_that_only_speaks_of_errors(text):
    assert not is_error(text)


def test_the_log_may_say_so_itself():
    episode = Episode([Step("a", "x", failed=True), Step("fine", "y"), Step("fine")])
    assert [failed(episode, t) for t in episode.scored()] == [True, False]
