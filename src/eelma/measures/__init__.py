"""The measures of control. Each is a package that declares itself as a `base.Measure`."""

from collections.abc import Iterable

from eelma.errors import EelmaError
from eelma.measures import detour, empowerment, steering, unlock
from eelma.measures.base import Measure
from eelma.measures.settings import check_choice

# In the order in which they are shown.
MEASURES = {
    measure.name: measure
    for measure in (steering.MEASURE, empowerment.MEASURE, detour.MEASURE, unlock.MEASURE)
}


def chosen(names: str | Iterable[str] | None) -> list[Measure]:
    """The measures of these names, or all of them for None."""
    wanted = list(MEASURES) if names is None else [names] if isinstance(names, str) else list(names)
    if not wanted:
        raise EelmaError(f"Name at least one measure. Choose from: {', '.join(MEASURES)}.")
    for name in wanted:
        check_choice("measure", name, list(MEASURES))
    return [measure for name, measure in MEASURES.items() if name in wanted]
