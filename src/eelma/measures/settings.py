"""The settings of an estimate, checked before any work is done."""

from dataclasses import dataclass
from numbers import Integral, Real

from eelma.errors import EelmaError, nearest_hint

CUSTOM = "python:"  # starts the name of the user's own encoder, and that of no hub model or absolute path

# What the encoder "auto" stands for, where that is not "lexical".
ENCODERS = {"counts": None, "infonce": "intfloat/e5-small-v2"}

_MOST_HISTORY = 32


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What produced a result, with `auto` replaced by what it stood for. Counting has no encoder."""

    gamma: float = 0.9
    seed: int = 0
    method: str = "actions"
    encoder: str | None = "lexical"
    encoder_revision: str | None = None
    lora_updates: int = 0
    collapse_failed: bool = False
    history: int = 0
    goal: bool = False
    lags: bool = False
    split_by: str = "task"

    def __post_init__(self) -> None:
        if not isinstance(self.gamma, Real) or not 0 <= self.gamma < 1:
            raise EelmaError(f"gamma must be at least 0 and below 1, not {self.gamma!r}. The default is 0.9.")
        object.__setattr__(self, "gamma", float(self.gamma))
        for name, most in (("seed", 2**63), ("lora_updates", 10**6), ("history", _MOST_HISTORY)):
            value = getattr(self, name)
            if not isinstance(value, Integral) or not 0 <= int(value) <= most:
                raise EelmaError(f"{name} must be a whole number from 0 to {most:,}, not {value!r}.")
            object.__setattr__(self, name, int(value))
        check_choice("method", self.method, ["auto", "actions", "futures", "infonce", "counts"])
        check_choice("split_by", self.split_by, ["task", "episode"])
        if self.method == "counts" and self.encoder is not None:
            raise EelmaError(
                "The method 'counts' compares exact texts and uses no encoder. Leave one of the two out."
            )
        if self.lora_updates and (self.encoder in (None, "lexical") or self.custom_encoder):
            raise EelmaError(
                "LoRA tunes a pretrained encoder. Name one, such as --encoder intfloat/e5-small-v2."
            )

    @property
    def custom_encoder(self) -> bool:
        return self.encoder is not None and self.encoder.startswith(CUSTOM)


def check_choice(name: str, value: str, choices: list[str]) -> None:
    if value not in choices:
        hint = nearest_hint(str(value), choices)
        raise EelmaError(f"There is no {name} {value!r}.{hint} Choose from: {', '.join(choices)}.")
