import click
import pytest

from eelma import EelmaError, Episode, Step, masking
from eelma.cli import _ending


@pytest.mark.parametrize(
    ("error", "code", "said", "searches"),
    [
        (KeyboardInterrupt(), 130, "Interrupted.", 0),
        (MemoryError(), 70, "out of memory", 0),
        (EelmaError("It holds hunter2."), 2, "A worker was stopped.", 1),
    ],
)
def test_a_command_ends_without_the_search_for_secrets(capsys, error, code, said, searches):
    masker, begun = masking.Masker(), []

    def search():
        begun.append(True)
        raise EelmaError("A worker was stopped.")

    masker.add([Episode([Step("password: hunter2")])], search)
    with masking.applied(masker), pytest.raises(click.exceptions.Exit) as ended, _ending.exit_codes():
        raise error
    shown = capsys.readouterr().err
    assert (ended.value.exit_code, len(begun)) == (code, searches)
    assert said in shown and "hunter2" not in shown
