"""Checking episodes that a program built."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from eelma.episode import Episode, Source, Step
from eelma.errors import EelmaError
from eelma.readers.draft import Draft, inside
from eelma.readers.values import Malformed, as_name, as_reward, shown

MEMORY = "<memory>"  # in place of a file's name
_BUILT = re.compile(r"\[\d+\]\.steps\[\d+\]")  # the place that `from_episode` gives a step


def is_built(episode: Episode) -> bool:
    """Whether a program gave its steps as they are, so that no reader has interpreted them."""
    source = next((step.source for step in episode.steps if step.source), None)
    return source is None or (source.file == MEMORY and _BUILT.fullmatch(source.position) is not None)


def from_episode(episode: Episode, source: Source) -> Draft:
    """Steps that are in order are not copied."""
    try:
        if not isinstance(episode.metadata, Mapping):
            raise Malformed(f"`metadata` is {shown(episode.metadata)}. It must be a mapping")
        if not isinstance(episode.goal, str | None):
            raise Malformed(f"`goal` is {shown(episode.goal)}. It must be a string, or None")
        if isinstance(episode.steps, str) or not hasattr(episode.steps, "__iter__"):
            raise Malformed(f"`steps` is {shown(episode.steps)}. It must be a list of eelma.Step")
        return Draft(
            list(_checked(episode, source)),
            source,
            agent=as_name(episode.agent),
            id=as_name(episode.id),
            task=as_name(episode.task),
            goal=episode.goal,
            reward=as_reward(episode.reward),
            metadata=dict(episode.metadata),
            record={},
        )
    except Malformed as error:
        raise EelmaError(f"{source}: {error}.") from None


def _checked(episode: Episode, source: Source) -> Iterator[Step]:
    for t, step in enumerate(episode.steps):
        if not isinstance(step, Step):
            raise Malformed(f"steps[{t}] is {shown(step)}. It must be an eelma.Step")
        if not isinstance(step.observation, str):
            raise Malformed(f"steps[{t}].observation is {shown(step.observation)}. It must be a string")
        for name, text in (("action", step.action), ("reasoning", step.reasoning)):
            if text is not None and not isinstance(text, str):
                raise Malformed(f"steps[{t}].{name} is {shown(text)}. It must be a string, or None")
        if step.failed not in (None, True, False):
            raise Malformed(f"steps[{t}].failed is {shown(step.failed)}. It must be True, False or None")
        reward = as_reward(step.reward, f"steps[{t}].reward")
        if step.source is None or reward is not step.reward:
            failed = None if step.failed is None else bool(step.failed)
            step = replace(
                step, failed=failed, reward=reward, source=step.source or inside(source, f"steps[{t}]")
            )
        yield step
