"""Playing the episodes that a study's folder lacks, several at once and within a cap on calls."""

import math
import queue
import threading
import time
import weakref
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

from eelma import progress, workers
from eelma.agents import Scored, View, exact
from eelma.agents.base import Agent
from eelma.agents.language import LanguageModel
from eelma.agents.playing import every_view, max_steps, play, solvable
from eelma.episode import Episode
from eelma.errors import EelmaError
from eelma.lab.study.folder import Folder
from eelma.lab.study.plan import Arm, Part, Study
from eelma.worlds import Exact
from eelma.worlds.base import World

_GRACE_SECONDS = 3  # how long Ctrl-C waits for the steps that are under way


@dataclass(frozen=True)
class Cost:
    """What an arm still needs. Calls are upper bounds, since an episode may end early."""

    missing: list[int]
    calls_per_episode: int
    calls_for_exact: int
    no_exact: str | None  # why the arm has no exact value

    @property
    def calls(self) -> int:
        return len(self.missing) * self.calls_per_episode + self.calls_for_exact


@dataclass
class Outcome:
    calls: int = 0
    complete: bool = True
    exact: dict[Arm, Exact | str] = field(default_factory=dict)  # the values, or why there are none


def costs(study: Study, folder: Folder | None) -> dict[Arm, Cost]:
    """What a run would do, without doing any of it."""
    if folder is not None:
        folder.recorded()
    return {arm: _cost(study, folder, arm, _agent(arm.agent, folder)) for arm in study.arms}


def run(study: Study, folder: Folder, max_calls: int | None) -> Outcome:
    """Arms take turns, so that a run that stops early leaves them about even. Local models go one by one."""
    outcome, groups = Outcome(), defaultdict(list)
    for arm in study.arms:
        groups[arm.agent.values["model"] if arm.agent.runs_here else None].append(arm)
    for model, arms in groups.items():
        left = math.inf if max_calls is None else max_calls - outcome.calls
        _Group(study, folder, arms, left, 1 if model else study.options.concurrency).run(outcome)
    return outcome


def _agent(part: Part, folder: Folder | None) -> Agent:
    agent: Agent = part.build()
    if isinstance(agent, Scored) and folder is not None:
        agent.scores = folder.scores(part.values["model"])
    return agent


def _cost(study: Study, folder: Folder | None, arm: Arm, agent: Agent) -> Cost:
    missing = list(range(study.options.episodes)) if folder is None else folder.missing(arm)
    with arm.world.build() as world:
        try:
            game, _ = solvable(world, agent)
        except EelmaError as error:
            calls = max_steps(world) if isinstance(agent, LanguageModel) else 0
            return Cost(missing, calls, 0, str(error))
        # Once the whole policy is read, episodes need no further call.
        return Cost(missing, 0, agent.unread(every_view(game)) if isinstance(agent, Scored) else 0, None)


class _RemotePlayer:
    """Is sent to each worker empty, and there keeps its worlds open and its models loaded."""

    def __init__(self, arms: Sequence[Arm], seed: int) -> None:
        self._arms, self._seed = {arm.name: arm for arm in arms}, seed
        self._worlds: dict[Part, World] = {}
        self._agents: dict[Part, Agent] = {}

    def play(self, job: tuple[str, int]) -> tuple[Episode, int]:
        """An arm's episode of that number, and the calls that it took."""
        arm = self._arms[job[0]]
        if arm.world not in self._worlds:
            closing = ExitStack()
            self._worlds[arm.world] = closing.enter_context(arm.world.build())
            weakref.finalize(self, closing.close)
        if arm.agent not in self._agents:
            self._agents[arm.agent] = arm.agent.build()
        agent = self._agents[arm.agent]
        before = _calls_of(agent)
        episode = play(self._worlds[arm.world], agent, name=arm.name, seed=self._seed, number=job[1])
        return episode, _calls_of(agent) - before


def _calls_of(agent: Agent) -> int:
    return agent.calls if isinstance(agent, LanguageModel) else 0


class _Abandoned(Exception):
    pass


class _Group:
    """Arms that run together. Only the main thread writes episodes."""

    def __init__(self, study: Study, folder: Folder, arms: list[Arm], cap: float, concurrency: int) -> None:
        self._study, self._folder, self._arms = study, folder, arms
        self._cap, self._concurrency = cap, concurrency
        self._agents = {part: _agent(part, folder) for part in dict.fromkeys(arm.agent for arm in arms)}
        self._idle: dict[Part, list[World]] = defaultdict(list)
        self._finished: queue.SimpleQueue[tuple[Arm, World, Episode | BaseException]] = queue.SimpleQueue()
        self._running: list[Arm] = []
        self._abandon = threading.Event()
        self._remote_calls, self._counting = 0, threading.Lock()
        # A local model's weights and scores are here, so its episodes are played here.
        cluster = None if arms[0].agent.runs_here else workers.current()
        self._remote = cluster and cluster.sharing(_RemotePlayer(arms, study.options.seed))

    def run(self, outcome: Outcome) -> None:
        costs = {}
        for arm in self._arms:
            cost = _cost(self._study, self._folder, arm, self._agents[arm.agent])
            if self._calls() + cost.calls_for_exact > self._cap:
                outcome.exact[arm] = (
                    f"Reading the whole policy takes {cost.calls:,} calls, more than were left."
                )
                outcome.complete = False
                continue
            costs[arm] = cost
            with arm.world.build() as world:
                agent, gamma = self._agents[arm.agent], self._study.options.gamma
                outcome.exact[arm] = cost.no_exact or exact(world, agent, gamma=gamma)
        jobs = deque(sorted(((n, arm) for arm in costs for n in costs[arm].missing), key=lambda job: job[0]))
        with ExitStack() as worlds, progress.task("Playing episodes", len(jobs), 1) as advance:
            try:
                for arm, episode in self._play(jobs, costs, worlds.enter_context):
                    self._folder.add(arm, episode)
                    advance(1)
            finally:
                self._wind_down()
        outcome.calls += self._calls()
        outcome.complete &= not any(self._folder.missing(arm) for arm in costs)

    def _play(
        self, jobs: deque[tuple[int, Arm]], costs: dict[Arm, Cost], keep: Callable[[Any], World]
    ) -> Iterator[tuple[Arm, Episode]]:
        """An episode starts only if the cap covers its longest course, so the cap cuts none short."""
        failure: BaseException | None = None
        while self._running or (jobs and failure is None):
            if jobs and failure is None and len(self._running) < self._concurrency:
                number, arm = jobs[0]
                reserved = sum(costs[other].calls_per_episode for other in [*self._running, arm])
                if self._calls() + reserved <= self._cap:
                    idle = self._idle[arm.world]
                    world = idle.pop() if idle else keep(arm.world.build())
                    self._running.append(jobs.popleft()[1])
                    threading.Thread(target=self._episode, args=(arm, world, number), daemon=True).start()
                    continue
                if not self._running:
                    jobs.popleft()
                    continue
            arm, world, result = self._finished.get()
            self._running.remove(arm)
            self._idle[arm.world].append(world)
            if isinstance(result, Episode):
                yield arm, result
            elif failure is None:
                advice = "Finished episodes are saved, and the same command resumes."
                known = isinstance(result, EelmaError)
                failure = EelmaError(f"{arm.name}: {result}\n{advice}") if known else result
        if failure is not None:
            raise failure

    def _episode(self, arm: Arm, world: World, number: int) -> None:
        def agent(view: View) -> Any:
            if self._abandon.is_set():
                raise _Abandoned
            return self._agents[arm.agent](view)

        result: Episode | BaseException
        try:
            if self._remote:
                result, calls = self._remote.start(_RemotePlayer.play, (arm.name, number))()
                with self._counting:
                    self._remote_calls += calls
            else:
                result = play(world, agent, name=arm.name, seed=self._study.options.seed, number=number)
        except BaseException as error:
            result = error
        self._finished.put((arm, world, result))

    def _wind_down(self) -> None:
        self._abandon.set()
        deadline = time.monotonic() + _GRACE_SECONDS
        while self._finished.qsize() < len(self._running) and time.monotonic() < deadline:
            time.sleep(0.02)

    def _calls(self) -> int:
        return sum(map(_calls_of, self._agents.values())) + self._remote_calls
