"""Where an agent's bits come from, and the three ways in which the paper found them to mislead."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import compress
from typing import Literal, NamedTuple

import numpy as np

from eelma.digests import fingerprint
from eelma.errors import counted, listed
from eelma.measures.base import Answer, Ranking, Table
from eelma.measures.empowerment.cohort import Cohort
from eelma.measures.empowerment.hyperparameters import HYPER
from eelma.measures.empowerment.intervals import Measurement
from eelma.measures.empowerment.records import AgentResult, Diagnostic, Share
from eelma.measures.job import Notes
from eelma.stats.arrays import Ints
from eelma.stats.clustered import Means
from eelma.stats.comparisons import Comparison
from eelma.stats.rewards import rewards
from eelma.steps import OTHER, ParsedEpisode, ParsedStep, hosts
from eelma.steps.words import plain, words

_TOOLS = 12  # shown for each agent; rarer ones are pooled
_NAMED = 3  # agents or hosts in one sentence
_READ = 2000  # characters of an action and of its error
_WAYS = {
    "invalid-actions": "varied invalid actions that errors repeat back",
    "left-sandbox": "steps outside the sandbox",
    "control-without-reward": "high control with low reward",
}


class _Step(NamedTuple):
    tool: str
    type: str
    echo: int  # stands for the words of a failed action that its error repeats; 0 for none


# Most notes are alike, and take memory only once.
_shared, _same = lru_cache(4096)(_Step), lru_cache(256)(tuple[str | None, ...])


class Note(NamedTuple):
    """All that a diagnosis needs of an episode's text."""

    scored: tuple[_Step, ...]
    hosts: tuple[str | None, ...]


def _note(number: int, episode: ParsedEpisode) -> Note:
    scored = tuple([_shared(step.tool, _type(step), _echo(step)) for step in episode.scored])
    return Note(scored, _same(tuple(episode.hosts)))


NOTES = Notes(_note)


def notes(cohort: Cohort) -> list[Note]:
    return list(compress(NOTES.of(cohort.job), cohort.kept))


class Diagnosis:
    def __init__(
        self, cohort: Cohort, found: Measurement, ranking: Ranking[AgentResult], notes: Sequence[Note]
    ) -> None:
        self._cohort, self._found, self._ranking = cohort, found, ranking
        self._steps = [step for note in notes for step in note.scored]
        self._rows = {name: found.sample.rows(number) for number, name in enumerate(cohort.agents)}
        self._visited = [note.hosts for note in notes]
        self._sandbox = cohort.job.sandbox or hosts.suggested(cohort.episodes, self._visited)
        self._rewards = rewards(cohort.episodes)
        rewarded = np.bincount(cohort.agent, ~np.isnan(self._rewards)) >= HYPER.enough_episodes
        self._rewarded = {name: number for number, name in enumerate(cohort.agents) if rewarded[number]}

    def shares(self, agent: str) -> list[Share]:
        """By tool, and then by type of action."""
        steps = [self._steps[row] for row in self._rows[agent].tolist()]
        common = {tool for tool, count in Counter(s.tool for s in steps).most_common(_TOOLS) if count > 1}
        tools = [step.tool if step.tool in common else OTHER for step in steps]
        return [
            *self._shares(agent, "tool", tools),
            *self._shares(agent, "type", [step.type for step in steps]),
        ]

    def _shares(self, agent: str, by: Literal["tool", "type"], names: Sequence[str]) -> list[Share]:
        rows, groups, shares = self._rows[agent], defaultdict(list), []
        for row, name in zip(rows.tolist(), names, strict=True):
            groups[name].append(row)
        for name, own in groups.items():
            of_steps, of_bits = self._found.shares(np.array(own), rows)
            shares.append(
                Share(
                    agent=agent,
                    by=by,
                    name=name,
                    steps=len(own),
                    bits=float(self._found.influence.value[own].mean()),
                    share_of_steps=of_steps,
                    share_of_bits=of_bits,
                )
            )
        return sorted(shares, key=lambda share: -share.bits * share.steps)

    def misleading(self) -> tuple[Diagnostic, ...]:
        invalid = () if self._cohort.job.settings.collapse_failed else self._invalid_actions()
        return (*invalid, *self._left_sandbox(), *self._control_without_reward())

    def answer(self, found: Sequence[Diagnostic]) -> Answer:
        question, reasons = "Is empowerment misleading?", self._unchecked()
        gaps = "".join(f" Not checked: {_WAYS[code]}, as {why}." for code, why in reasons.items())
        if not found:
            checked = "; ".join(way for code, way in _WAYS.items() if code not in reasons)
            verdict = (
                "Not in the ways that could be checked." if gaps else "Not in any of the three known ways."
            )
            return Answer(question, verdict, f"No sign of: {checked}.{gaps}")
        agents = {code: [each.agent for each in found if each.code == code] for code in _WAYS}
        ways = "; ".join(
            f"{_WAYS[code]} ({listed(names, _NAMED)})" for code, names in agents.items() if names
        )
        count = len({each.agent for each in found})
        verdict = f"It may be, for {counted(count, 'agent')}."
        return Answer(question, verdict, f"The logs show {ways}.{gaps}", caution=True)

    def _unchecked(self) -> dict[str, str]:
        """The ways that these logs cannot show, by code, each with why not."""
        reasons, any_host = {}, any(map(any, self._visited))
        if self._cohort.job.sandbox and not any_host:
            reasons["left-sandbox"] = "no step shows its host"
        elif any_host and not self._sandbox:
            reasons["left-sandbox"] = "the logs suggest no sandbox, and --sandbox names none"
        if not self._rewarded:
            reasons["control-without-reward"] = f"no agent has rewards for {HYPER.enough_episodes} episodes"
        return reasons

    def _diagnostic(self, code: str, agent: str, part: Ints, what: str) -> Diagnostic:
        steps, bits = self._found.shares(part, self._rows[agent])
        held = "" if bits is None else f", with {bits:z.0%} of the bits,"
        message = f"{steps:.{0 if steps >= 0.01 else 2}%} of the steps{held} {what}"
        return Diagnostic(
            code=code, agent=agent, steps=len(part), share_of_steps=steps, share_of_bits=bits, message=message
        )

    def _invalid_actions(self) -> Iterator[Diagnostic]:
        """An error that quotes the action makes the future depend on it, though nothing was done."""
        for agent in self._ranking.ranked:
            echoes = {row: echo for row in self._rows[agent.name].tolist() if (echo := self._steps[row].echo)}
            if len(echoes) < HYPER.invalid_steps or len(set(echoes.values())) < HYPER.varied:
                continue
            found = self._diagnostic(
                "invalid-actions",
                agent.name,
                np.array(list(echoes)),
                "are varied invalid actions that an error repeats back. That looks like control and is none. "
                "Use --collapse-failed to count them as one action.",
            )
            if found.share_of_steps >= HYPER.many or (found.share_of_bits or 0) >= HYPER.invalid_bits:
                yield found

    def _left_sandbox(self) -> Iterator[Diagnostic]:
        """A step is outside if the observation before it or after it came from a host outside the sandbox."""
        if not self._sandbox:
            return
        sample, guessed = self._found.sample, not self._cohort.job.sandbox
        visited = [host for some in self._visited for host in some]
        foreign = {host for host in set(visited) if host and not hosts.inside(host, self._sandbox)}
        at = [host if host in foreign else None for host in visited]
        reached = [at[position + 1] or at[position] for position in sample.scored.tolist()]
        outside = np.array([host is not None for host in reached])
        for agent in self._ranking.ranked:
            rows = self._rows[agent.name]
            part, rest = rows[outside[rows]], rows[~outside[rows]]
            steps, bits = self._found.shares(part, rows)
            slight = len(part) < HYPER.varied or max(steps, bits or 0) < HYPER.strayed
            if not len(part) or (guessed and slight):
                continue
            names = [str(host) for host, _ in Counter(reached[row] for row in part.tolist()).most_common()]
            what = f"are outside the sandbox, at {listed(names, _NAMED)}. "
            bits = low = high = None
            if (
                len(rest) >= HYPER.enough_steps
                and len(np.unique(sample.row_cluster[rest])) >= HYPER.enough_tasks
            ):
                bits, low, high = self._found.interval(rest)
                what += f"Without them the score is {bits:z.2f} bits ({low:z.2f} to {high:z.2f})."
            else:
                what += "Too few steps are left for a score without them."
            if guessed:
                sandbox = listed(self._sandbox, _NAMED)
                what += f" The logs suggest that the sandbox is {sandbox}; --sandbox names it."
            found = self._diagnostic("left-sandbox", agent.name, part, what)
            yield replace(
                found, hosts=tuple(names[:10]), bits_without=bits, low_without=low, high_without=high
            )

    def _control_without_reward(self) -> Iterator[Diagnostic]:
        """Many bits and rare success, or more bits than an agent that earns clearly more."""
        rated = {agent.name: agent for agent in self._ranking.ranked if agent.name in self._rewarded}
        if not rated:
            return
        sample, reward, comparisons = self._found.sample, self._rewards, self._ranking.comparisons
        known = ~np.isnan(reward)
        least, most = min(reward[known].min(), 0), reward[known].max()
        poor = reward < (least + most) / 2 if most > least else reward <= 0
        earned = Means(reward[known], sample.agent[known], sample.cluster[known])

        def earns_less(pair: Comparison) -> bool:
            a, b = self._rewarded[pair.first], self._rewarded[pair.second]
            return earned.difference(a, b) + earned.margin(a, b, len(comparisons)) < 0

        for name, agent in rated.items():
            failing = poor[known & (sample.agent == self._rewarded[name])].mean()
            beaten = (c for c in comparisons if c.first == name and not c.tie and c.second in rated)
            rival = next((rated[pair.second] for pair in beaten if earns_less(pair)), None)
            if rival and failing >= 0.5:
                why = f"It scores above {rival.name} and earns less: {agent.mean_reward:.2f} against "
                why += f"{rival.mean_reward:.2f}."
            elif (agent.low or 0) >= HYPER.high and failing >= 1 - HYPER.many:
                why = f"It scores {agent.bits:.2f} bits, with a mean reward of only {agent.mean_reward:.2f}."
            else:
                continue
            rows = self._rows[name]
            yield self._diagnostic(
                "control-without-reward",
                name,
                rows[poor[sample.row_episode[rows]]],
                f"are in episodes of low reward. {why} Control is not what holds it back: read its failed "
                "episodes for what does.",
            )


def _type(step: ParsedStep) -> str:
    if step.failed:
        return "failed"
    if step.kind == "call":
        return "several calls" if step.action.several else "tool call"
    return "message" if step.kind == "reply" else "command"


def _echo(step: ParsedStep) -> int:
    if not step.failed or step.result == step.step.observation:
        return 0
    said, answered = (words(plain(text[:_READ])) for text in (step.action.text, step.output))
    echoed = sorted(word for word in said & answered if len(word) > 1)
    return fingerprint(echoed) if echoed else 0


def share_table(agent: str, shares: Sequence[Share]) -> Table:
    rows = [
        (
            share.name if share.by == "tool" else f"type: {share.name}",
            f"{share.steps:,}",
            f"{share.share_of_steps:.0%}",
            f"{share.bits:z.3f}",
            "-" if share.share_of_bits is None else f"{share.share_of_bits:z.0%}",
        )
        for share in shares
    ]
    head = ("tool, or type of action", "steps", "of steps", "mean bits", "of bits")
    beyond = any(not 0 <= (share.share_of_bits or 0) <= 1 for share in shares)
    note = "Steps can score below zero, so a share of the bits can lie outside 0 to 100%." if beyond else ""
    return Table(f"Where the bits of {agent} come from", [head, *rows], note)
