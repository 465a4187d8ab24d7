"""Tables as text for the terminal."""

from collections.abc import Iterable, Sequence

from eelma.render.text import one_line


def columns(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A table with its first column set left and the others right."""
    cells = [[one_line(cell, 200) for cell in row] for row in (header, *rows)]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    lines = []
    for name, *others in cells:
        padded = (" " * (width - _width(cell)) + cell for cell, width in zip(others, widths[1:], strict=True))
        lines.append("  ".join([name + " " * (widths[0] - _width(name)), *padded]))
    return "\n".join(lines)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len  # Rich is slow to import

    return cell_len(text)


def span(low: float | None, high: float | None) -> str:
    return "-" if low is None else f"{low:z.3f} to {high:z.3f}"
