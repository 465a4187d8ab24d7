"""A ranking as a result hands it out."""

from dataclasses import fields
from typing import Any, Self

from eelma import masking
from eelma.measures.base import Ranking
from eelma.report import notebook
from eelma.report.table import columns


class ShownRanking(Ranking):
    """It prints and draws itself, with the secrets of its log masked. The masker is no field of it."""

    _masker: masking.Masker | None = None

    @classmethod
    def masked_by(cls, masker: masking.Masker, ranking: Ranking) -> Self:
        shown = cls(**{field.name: getattr(ranking, field.name) for field in fields(ranking)})
        shown._masker = masker
        return shown

    def __getstate__(self) -> dict[str, Any]:
        """A copy does not take the log along."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __repr__(self) -> str:
        with masking.applied(self._masker or masking.active()):
            head, *rows = notebook.ranking_rows(self)
            return "\n".join([columns(head, rows), *notebook.ranking_notes(self)])

    def _repr_html_(self) -> str:
        with masking.applied(self._masker or masking.active()):
            return notebook.ranking(self)
