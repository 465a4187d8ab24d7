"""Opening the earlier formats of empowerment's part, which give the scores that they gave.

Format 1 has neural critics. It and format 2 have their own rules for outcomes, tools and tasks.
"""

import math
import re
from dataclasses import replace
from typing import Any

from eelma.digests import digest
from eelma.encoders.tokens import WORD
from eelma.measures.base import Part
from eelma.measures.empowerment import saved
from eelma.measures.empowerment.cohort import Rules
from eelma.measures.job import Job
from eelma.measures.settings import Settings
from eelma.measures.tasks import numbered
from eelma.stats.arrays import Arrays, Ints
from eelma.steps import ParsedStep
from eelma.stored.neural_critics import NeuralCalibration, NeuralModel

SAME_SCORES = True

_ERROR = re.compile(
    r"""\W*(?:(?:api\ output|observation|result|output|tool)\W+)?(?:
        (?:(?-i:[\w.]+(?:Error|Exception))|error|exception|err|fatal|failure)(?:\ \(?\d+\)?)?\]?\s*
        (?::(?!\s*(?:null|none|false|0)\b)|!|\ -\ |$)
      | error\]
      | error["']\s*:\s*(?!null|none|false|0\b|""|''|\[\]|\{\}|\s)
      | error\ (?:while|when|in|at|during|\w+ing)\b
      | traceback\ \(most\ recent\ call\ last\)
      | an?\ (?:\w+\ )?(?:error|exception)\ (?:has\ )?occurred
      | (?:invalid|unknown|unrecogni[sz]ed|illegal|unsupported|no\ such)
        \ (?:action|command|tool|function|move|argument|option|input|syntax|parameter)
      | (?:failed|unable)\ to\ \w
      | [^\n]{0,120}:\ (?:command\ not\ found|no\ such\ file\ or\ directory|permission\ denied)\s*$
    )""",
    re.IGNORECASE | re.VERBOSE,
)


class FrozenRules(Rules):
    """Nothing here may change."""

    name = "patterns"
    scores_drifted = True

    def failed(self, step: ParsedStep) -> bool:
        return bool(step.step.failed) or _ERROR.match((step.result or "")[:300]) is not None

    def tool(self, action: str) -> str:
        return found[0] if (found := WORD.search(action)) else ""

    def clusters(self, job: Job) -> Ints:
        ids = (episode.task if job.settings.split_by == "task" else None for episode in job.episodes)
        return numbered(place if task is None else task for place, task in enumerate(ids))


def load(part: Part, settings: Settings, device: str) -> saved.Saved:
    description, neural = {**part.description, "rules": FrozenRules.name}, part.description["format"] == 1
    description["model"] = model = {"most_excess": math.inf, **description["model"]}
    if neural:
        model |= _limits(model, part.arrays)
        description["agents"] = [_trained(**agent) for agent in description["agents"]]
    if "tokens" in description["resolver"]:  # it holds the words themselves
        resolver = description["resolver"].items()
        description["resolver"] = {f"{key}_digests": list(map(digest, words)) for key, words in resolver}
        model["words"] = list(map(digest, model["words"]))
    loaded = saved.load(Part(description, part.arrays), settings, device, FrozenRules())
    if not neural:
        return loaded
    calibration = NeuralCalibration(description["open_ended"])
    return replace(loaded, model=NeuralModel(**vars(loaded.model)), calibration=calibration)


def _limits(model: dict[str, Any], arrays: Arrays) -> dict[str, Any]:
    futures = "contrast.rivals" in arrays
    return {
        "words": model["kinds"]["words"],
        "ceiling": math.log2(256 if futures else arrays["kinds.centres"].shape[1]),
        "capped": futures or model["kinds"]["merged"],
    }


def _trained(blind: float, **others: Any) -> dict[str, Any]:
    return {"undetected": blind, **others}
