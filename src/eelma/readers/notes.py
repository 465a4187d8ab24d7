"""The running account of one `load`: what was skipped, and what the user should know."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Literal

from eelma.episode import Source
from eelma.errors import EelmaError, Notice
from eelma.readers.draft import Draft
from eelma.readers.files.streams import TooLarge
from eelma.readers.log import Cause, Skipped
from eelma.readers.options import Options
from eelma.readers.values import Malformed

# What a reader raises when a record holds a kind of value that it has no check for.
SURPRISES = (
    AttributeError,
    IndexError,
    KeyError,
    OverflowError,
    RecursionError,
    TypeError,
    ValueError,
)


def explained(error: Exception) -> str:
    if isinstance(error, Malformed):
        return str(error)
    return (
        f"a value is not of the kind that this format has there ({type(error).__name__}: {error}). "
        "Compare the record with docs/formats.md"
    )


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Turn whatever goes wrong in the block into an error that names this file."""
    try:
        yield
    except OSError as error:
        raise EelmaError(f"Cannot read {name}: {error.strerror or error}. Check the path.") from error
    except MemoryError:
        raise EelmaError(f"{name} does not fit in memory. Split it into smaller files.") from None
    except (Malformed, *SURPRISES) as error:
        raise EelmaError(f"{name}: {explained(error)}.") from error


def _leave(draft: Draft) -> None:
    pass


@dataclass(slots=True)
class Notes:
    options: Options = field(default_factory=Options)
    keep: Callable[[Draft], None] = _leave  # a `Keeper`, which may move the draft's steps out of memory
    # Each warning with the first place that raised it, and how often it was raised.
    warned: dict[Notice, tuple[str, int]] = field(default_factory=dict)
    skipped: dict[tuple[str, str, str, str | None], Skipped] = field(default_factory=dict)  # for each file
    scores: dict[str, None] = field(default_factory=dict)  # the names that --scorer has to choose from

    def warn(self, code: str, message: str, where: object = "", agent: str | None = None) -> None:
        """Raise a warning. Repeats of one message become one warning, with a count."""
        self._warn(Notice(code, message, agent), str(where), 1)

    def _warn(self, notice: Notice, where: str, count: int) -> None:
        where, before = self.warned.get(notice, (where, 0))
        self.warned[notice] = where, before + count

    def skip(
        self,
        kind: Literal["file", "record", "episode"],
        reason: str,
        where: object,
        agent: str | None = None,
        cause: Cause = "lost",
    ) -> None:
        file = where.file if isinstance(where, Source) else str(where)
        self._skip(file, Skipped(kind, reason, str(where), 1, agent, cause))

    def _skip(self, file: str, skipped: Skipped) -> None:
        key = file, skipped.kind, skipped.reason, skipped.agent
        known = self.skipped.get(key)
        self.skipped[key] = replace(known, count=known.count + skipped.count) if known else skipped

    def lose(self, code: str, reason: str, source: Source, cause: Cause = "aside") -> None:
        """Pass over a record that may have held data, or with `cause` a run. --strict does not allow that."""
        if self.options.strict:
            raise EelmaError(f"{source}: {reason}. Mend or remove it, or leave out --strict.")
        self.skip("record", reason, source, cause=cause)
        self.warn(code, f"skipped: {reason}.", source)

    def reject(self, source: Source, problem: str) -> None:
        """Stop at a bad record or, under --skip-bad, pass over it."""
        if not self.options.skip_bad:
            can_skip = source.position and "Upgrade" not in problem
            way_out = " --skip-bad passes over bad records." if can_skip else ""
            raise EelmaError(f"{source}: {problem}.{way_out}")
        self.lose("bad-record", problem.partition(". ")[0], source, "lost")

    @contextmanager
    def reading(self, source: Source) -> Iterator[None]:
        """Blame the record at `source` for whatever goes wrong in the block."""
        try:
            yield
        except TooLarge:
            raise
        except (Malformed, *SURPRISES) as error:
            self.reject(source, explained(error))

    def absorb(self, other: "Notes") -> None:
        self.scores |= other.scores
        for notice, (where, count) in other.warned.items():
            self._warn(notice, where, count)
        for (file, *_), skipped in other.skipped.items():
            self._skip(file, skipped)

    def warnings(self) -> list[Notice]:
        notices = []
        for notice, (where, count) in self.warned.items():
            place = f"{where} and {count - 1:,} more" if count > 1 else where
            notices.append(replace(notice, message=f"{place}: {notice.message}") if where else notice)
        return notices
