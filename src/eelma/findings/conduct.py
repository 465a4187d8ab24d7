"""How a run went, in as much detail as it takes to compare two versions."""

from typing import NamedTuple

from eelma.digests import digest_of
from eelma.measures.job import Notes
from eelma.steps import ParsedEpisode
from eelma.steps.words import without_ids


class Fact(NamedTuple):
    """Something that holds of a run, and the step that shows it."""

    episode: int
    step: int
    text: str


class Conduct(NamedTuple):
    actions: int  # a digest of its actions,
    calls: int  # and of those that are no reply
    acted: bool
    ends_with: str  # the shape of its last call's result, if that worked
    outage: int | None  # a digest of its last error, if it got nothing but errors
    no_call: Fact | None
    failed_last: Fact | None
    first_error: Fact | None


def _conduct(number: int, parsed: ParsedEpisode) -> Conduct:
    episode, steps = parsed.episode, parsed.steps
    calls = [step for step in steps if step.kind != "reply"]
    failed = [step for step in parsed.scored if step.failed]
    last = next((step for step in reversed(calls) if step.result is not None), None)
    outage = failed_last = None
    if failed and len(failed) == len(parsed.scored):
        outage = digest_of([without_ids(episode.steps[-1].observation)])
    if last and last.failed:
        failed_last = Fact(number, last.number, f"Its last call failed. {last.error}".strip())
    return Conduct(
        actions=digest_of(step.action.text for step in steps),
        calls=digest_of(step.action.text for step in calls),
        acted=any(step.action.text for step in steps),
        ends_with=last.shape if last and not last.failed else "",
        outage=outage,
        no_call=None if calls else Fact(number, steps[-1].number if steps else 0, ""),
        failed_last=failed_last,
        first_error=Fact(number, failed[0].number, failed[0].error or "The call failed") if failed else None,
    )


CONDUCT = Notes(_conduct)
