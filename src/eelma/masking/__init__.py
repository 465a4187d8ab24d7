"""Masking likely secrets in log text. It goes by form and by the words nearby, so it can miss some.

All text leaves through `render.text` or `render.plain`, which call `masked`. A command, or a method that
writes a result, puts its log's `Masker` in force with `applied`.
"""

from eelma.masking.exchanges import answers_prompt
from eelma.masking.finding import Known
from eelma.masking.masker import Masker, active, applied, masked, secrets_in, showing
from eelma.masking.values import MASKED

__all__ = [
    "MASKED",
    "Known",
    "Masker",
    "active",
    "answers_prompt",
    "applied",
    "masked",
    "secrets_in",
    "showing",
]
