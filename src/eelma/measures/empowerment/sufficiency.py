"""Whether an agent's episodes are enough to estimate from."""

from collections.abc import Sequence

from eelma.episode import Episode

EPISODES, STEPS, TASKS = 20, 50, 10


def shortfall(episodes: Sequence[Episode], clusters: int) -> str | None:
    """What is lacking and how much is needed, or None. These are the episodes that have a scored step."""
    steps = sum(len(episode.scored()) for episode in episodes)
    if len(episodes) < EPISODES or steps < STEPS:
        return (
            f"Too little data: an estimate needs at least {EPISODES} episodes and {STEPS} scored steps, and "
            f"there are {len(episodes)} and {steps}. A narrow interval usually takes 200 episodes or more."
        )
    if clusters < TASKS:
        return (
            f"Too few tasks: an estimate needs at least {TASKS}, and these {len(episodes):,} episodes come "
            f"from {clusters}. Add tasks or, for an answer about these tasks alone, use --split-by episode."
        )
    return None
