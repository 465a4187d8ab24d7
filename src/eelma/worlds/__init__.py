"""Text worlds, and the exact empowerment of those whose rules are known."""

import gymnasium

from eelma.worlds.browsergym import BrowserGym
from eelma.worlds.capacity import classical_empowerment
from eelma.worlds.gridworld import Gridworld
from eelma.worlds.gym import Gym
from eelma.worlds.hanoi import Hanoi
from eelma.worlds.process import Exact, Process, TooLargeError
from eelma.worlds.shell import Shell
from eelma.worlds.shop import Shop

__all__ = [
    "BrowserGym",
    "Exact",
    "Gridworld",
    "Gym",
    "Hanoi",
    "Process",
    "Shell",
    "Shop",
    "TooLargeError",
    "classical_empowerment",
]

for _name in ("Gridworld", "Hanoi", "Shell", "Shop"):
    gymnasium.register(f"eelma/{_name}-v0", f"{__name__}:{_name}")
