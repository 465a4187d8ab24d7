"""What a step table leaves unsaid, judged from all of its episodes, so that no single row decides."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise

from eelma.readers.files.columns import is_blank, is_flag
from eelma.readers.formats.table_cells import Table
from eelma.readers.rows import Row, warn_of_alignment


def comes_after(runs: list[list[Row]], table: Table) -> bool:
    """Whether a row's observation is the result of its action."""
    if table.notes.options.observation is not None:
        return table.notes.options.observation == "after"
    if table.seen_in != "observation":
        return True
    long = [run for run in runs if len(run) > 1]
    fillers = fillers_in(runs)
    shapes = Counter((run[0].step.action in fillers, run[-1].step.action in fillers) for run in long)
    opened, closed, both = shapes[True, False], shapes[False, True], shapes[True, True]
    after = opened > closed and 2 * (opened + both) > len(long)
    if "next" in table.columns and not after:
        return False
    if not (opened or closed or both):
        warn_of_alignment(table.notes, table.file)
    elif closed if after else opened or not closed or 2 * (closed + both) < len(long):
        chosen, other = ("after", "before") if after else ("before", "after")
        message = (
            f"of {len(long):,} episodes, {opened + both:,} start and {closed + both:,} end with a row that "
            f"has no action, so the log leaves in doubt which comes first. The observation is taken to come "
            f"{chosen} the action; say so with --observation {chosen}, or give --observation {other}."
        )
        table.notes.warn("alignment", message, table.file)
    return after


def fillers_in(runs: list[list[Row]]) -> set[str | None]:
    """What stands for no action: an empty cell, and any word such as "none" that is used in its place."""
    edges = Counter(row.step.action for run in runs for row in (run[0], run[-1]))
    inner = {row.step.action for run in runs for row in run[1:-1]}
    return {None, *(word for word in edges.keys() - inner if is_blank(word) and edges[word] > edges[None])}


def closing_word(actions: list[str]) -> str | None:
    """The word, such as "None", that a table without episode ids has in place of an empty last action."""
    word = actions[-1] if actions else ""
    return word if word and is_blank(word) and actions.count(word) > actions.count("") else None


def settle_rewards(runs: list[list[Row]], table: Table) -> None:
    """Decide which of the table's numbers are an episode's outcome, and which belong to a step."""
    if "reward" not in table.columns or not _holds_outcomes(runs, table):
        _lift_repeated_rewards(runs, table)


def _holds_outcomes(runs: list[list[Row]], table: Table) -> bool:
    """A running score or a "solved so far" ends on the outcome. The success of each action does not."""
    if "reward" in table.notes.options.fields:
        return True
    series = [[row.episode.reward for row in run if row.episode.reward is not None] for run in runs]
    if all(len(set(values)) < 2 for values in series):
        return True
    column = table.columns["reward"][0]
    falls = any(later < value for values in series for value, later in pairwise(values))
    early = [values for values in series if any(values[:-1])]
    if is_flag(column) and (falls or any(values[0] for values in early)):
        message = (
            f"`{column}` changes within episodes, so it is not taken for their outcome. If its last value "
            f"is, give --field reward={column}."
        )
        table.notes.warn("episode-reward", message, table.file)
        for run in runs:
            for row in run:
                row.episode.reward = None
        return False
    if falls or (is_flag(column) and early):
        message = (
            f"`{column}` changes within episodes, and its last value is taken for the outcome. Say so with "
            f"--field reward={column} or, if it is earned at each step, give --field step_reward={column}."
        )
        table.notes.warn("episode-reward", message, table.file)
    return True


def _lift_repeated_rewards(runs: list[list[Row]], table: Table) -> None:
    """A `reward` that is the same on every row of each episode is the episode's, unless it is a cost."""
    if "step_reward" in table.notes.options.fields:
        return
    values = [{row.step.reward for row in run} for run in runs]
    if (
        any(len(each) > 1 for each in values)
        or not any((reward or 0) > 0 for (reward,) in values)
        or all(len(run) < 2 for run in runs)
    ):
        return
    column = table.columns["step_reward"][0]
    message = (
        f"`{column}` is constant in each episode, so it counts once. If it is earned at every step, "
        f"give --field step_reward={column}."
    )
    table.notes.warn("episode-reward", message, table.file)
    for run in runs:
        run[-1].episode.reward = run[-1].step.reward
        run[:] = [row._replace(step=replace(row.step, reward=None)) for row in run]
