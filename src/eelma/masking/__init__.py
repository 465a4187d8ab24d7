"""Masking likely secrets in log text. It goes by form and by the words nearby, so it can miss some.

All text leaves through `report.text` or `report.plain`, which call `masked`. A command, or a method that
writes a result, puts its log's `Masker` in force with `applied`.
"""

from eelma.masking.context import MASKED
from eelma.masking.finding import Known
from eelma.masking.masker import Masker, active, applied, masked
from eelma.masking.typed import answers_prompt

__all__ = ["MASKED", "Known", "Masker", "active", "answers_prompt", "applied", "masked"]
