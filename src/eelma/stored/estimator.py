"""A saved estimator: the settings of a fit, and a part for each measure, which loads as its model."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol, Self, cast

from eelma.digests import alias
from eelma.errors import EelmaError
from eelma.measures import MEASURES
from eelma.measures.base import Model, Part
from eelma.measures.job import Job
from eelma.measures.settings import Settings
from eelma.steps import messages
from eelma.stored import folder as folders

# The format in which each measure's part is written, if that is past 1. Raise it when what the part holds
# changes, or the rules that it is scored by, and open the earlier formats in `eelma.stored.<measure>`.
_FORMATS = {
    "detour": 2,
    "empowerment": 3,
    "steering": 2,
    "unlock": 2,
}


class Migration(Protocol):
    """The module `eelma.stored.<measure>`, which opens the earlier formats of that measure's part."""

    SAME_SCORES: bool  # whether such a part gives the scores that it gave

    def load(self, part: Part, settings: Settings, device: str) -> Model: ...


@dataclass(frozen=True)
class Estimator:
    settings: Settings
    parts: Mapping[str, Part]  # by measure
    refusals: folders.Refusals = None  # with these, new steps are judged as the fitted ones were
    failures: Mapping[str, int] = field(default_factory=dict)  # as `messages.counts` gives them
    folder: Path | None = None  # where it was read

    @classmethod
    def of(cls, settings: Settings, models: Mapping[str, Model], job: Job) -> Self:
        """What a fit saves. Words are hashes in it, and the few names are kept free of secrets.

        An agent whose name holds a secret gets an alias, and the `names` that a part only shows are masked.
        """
        mask = job.masker.mask
        agents = {episode.agent for episode in (*job.episodes, *job.reference)}
        aliases = {name: alias(name) for name in agents if mask(name) != name}
        parts = {}
        for measure, model in models.items():
            part = model.dump()
            description = {"format": _FORMATS.get(measure, 1), **_renamed(part.description, aliases)}
            if "names" in description:
                description["names"] = {key: mask(name) for key, name in description["names"].items()}
            parts[measure] = Part(description, part.arrays)
        failures = Counter[str]()
        for _, counts in job.in_parts(count_failures):
            failures.update(counts)
        return cls(settings, parts, job.parsed.refusals, failures)

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls(*folders.read(folder), folder)

    def write(self, folder: Path) -> None:
        folders.write(folder, self.settings, self.parts, self.refusals, self.failures)

    def for_agents(self, agents: Iterable[str]) -> Self:
        """With the names of these agents in place of their aliases."""
        names = {alias(name): name for name in agents}
        parts = {
            key: Part(_renamed(part.description, names), part.arrays) for key, part in self.parts.items()
        }
        return replace(self, parts=parts)

    def model(self, measure: str, device: str = "auto", has_encoder: bool = False) -> Model:
        """Only now is that measure's code imported. `has_encoder` says that the user has passed their own."""
        if self.settings.custom_encoder and MEASURES[measure].uses_encoder and not has_encoder:
            raise EelmaError(
                f"The estimator in {self.folder} was fitted with your own encoder ({self.settings.encoder}), "
                "which is not saved. Pass it again, with eelma.score(..., encoder=...), or leave out "
                f"{measure}. For the monitor, fit with an encoder that has a name or a folder."
            )
        loader = self._migration(measure) or MEASURES[measure].code
        with folders.intact(self.folder):
            return loader.load(self.parts[measure], self.settings, device)

    def is_stale(self, measure: str) -> bool:
        """Whether the part's saved bits, and so its thresholds, come from rules that have since changed."""
        migration = self._migration(measure)
        return migration is not None and not migration.SAME_SCORES

    def _migration(self, measure: str) -> Migration | None:
        newest = _FORMATS.get(measure, 1)
        with folders.intact(self.folder):
            found = self.parts[measure].description["format"]
            if not 1 <= found <= newest:
                raise EelmaError(
                    f"The estimator in {self.folder} was saved by a newer release. Upgrade eelma."
                )
        return None if found == newest else cast(Migration, import_module(f"eelma.stored.{measure}"))


def count_failures(part: Job) -> Counter[str]:
    """The work that saving takes."""
    return messages.counts(episode.scored for episode in part.parsed.episodes)


def _renamed(value: Any, names: Mapping[str, str]) -> Any:
    if isinstance(value, Mapping):
        return {names.get(key, key): _renamed(item, names) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_renamed(item, names) for item in value]
    return names.get(value, value) if isinstance(value, str) else value
