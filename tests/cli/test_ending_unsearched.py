import click
import pytest

from eelma import EelmaError, Episode, Step, masking, spool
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


@pytest.mark.parametrize("streamed", [True, False])
def test_an_error_on_a_streamed_log_is_announced_before_the_search(capsys, streamed):
    steps, masker, said = [Step("password: hunter2")], masking.Masker(), []
    episodes = [Episode(spool.Spool().keep(steps) if streamed else steps)]

    def search():
        said.append(capsys.readouterr().err)
        return map(masking.secrets_in, episodes)

    masker.add(episodes, search)
    with masking.applied(masker), pytest.raises(click.exceptions.Exit), _ending.exit_codes():
        raise EelmaError("It holds hunter2.")
    assert said[0].startswith("Stopped by an error.") == streamed
    assert capsys.readouterr().err == "Error: It holds [masked].\n"
