"""What regrouping gives in random towns, whose exact steering and empowerment are known.

    python benchmarks/regrouping.py [TOWNS]

Random parts of an agent should hold its exact values. Parts that behave differently need not hold their own.
"""

import sys
from collections import defaultdict
from dataclasses import replace
from random import Random

from known.couriers import Town

import eelma

SKILLS = (0.1, 0.5, 0.9)
EPISODES = 200  # for each skill
SETTINGS = {"measures": ["steering", "empowerment"], "split_by": "episode", "progress": False}


def main(towns: int) -> None:
    held: dict[tuple[str, str], list[bool]] = defaultdict(list)
    errors: dict[tuple[str, str], list[float]] = defaultdict(list)
    for seed in range(towns):
        town, rng = Town(seed=seed, paraphrased=seed % 2 == 1), Random(seed)
        exact = {str(skill): town.process(skill).solve() for skill in SKILLS}
        log = [
            replace(
                episode, id=f"{skill}/{episode.id}", metadata={"skill": str(skill), "half": rng.choice("ab")}
            )
            for skill in SKILLS
            for episode in town.log(str(skill), skill, EPISODES, seed=seed)
        ]
        apart = eelma.estimate(log, **SETTINGS)
        results = {
            "each skill fitted as an agent": apart,
            "random halves of those agents": apart.regroup(["agent", "half"]),
            "one agent, regrouped by skill": eelma.estimate(
                eelma.load(log, agent_name="all"), **SETTINGS
            ).regroup("skill"),
        }
        for name, result in results.items():
            for measure, agents in (("steering", result.steering.agents), ("bits", result.agents)):
                for agent in (agent for agent in agents if agent.bits is not None):
                    truth = getattr(exact[agent.name.partition(",")[0]], measure)
                    held[name, measure].append(agent.low <= truth <= agent.high)
                    errors[name, measure].append(abs(agent.bits - truth))
    for (name, measure), flags in held.items():
        error = sum(errors[name, measure]) / len(flags)
        label = "empowerment" if measure == "bits" else measure
        print(f"{name}, {label:11}: {sum(flags)} of {len(flags)} intervals hold, mean error {error:.2f} bits")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 20)
