"""What all HTML pages share: one file each, which fetches nothing and in which log text stays text."""

import base64
import hashlib
from importlib.resources import files
from itertools import count
from typing import TYPE_CHECKING, Any

import jinja2
from markupsafe import Markup

from eelma._version import __version__
from eelma.episode import Source
from eelma.readers.log import counted
from eelma.report.text import one_line, printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def render(template: str, scripts: tuple[str, ...] = (), **context: Any) -> str:
    """Fill in a template that draws charts."""
    from eelma.report import drawing  # Matplotlib is slow to import

    numbers = count()

    def draw(figure: "Figure") -> Markup:
        return Markup(drawing.themed(drawing.svg(figure, str(next(numbers)))))

    with drawing.styled():
        return fill(template, scripts, draw=draw, **context)


def fill(template: str, scripts: tuple[str, ...] = (), **context: Any) -> str:
    """Fill in a template. The browser is told to run the named scripts, and nothing else."""
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("eelma.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: (
            printable(str(value)) if type(value) is str or isinstance(value, Source) else value
        ),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"line": one_line, "counted": counted, "number": format}
    script = "".join(map(_asset, scripts))
    return pages.get_template(template).render(
        style=Markup(_asset("page.css")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=__version__,
        **context,
    )


def _asset(name: str) -> str:
    return (files("eelma.report") / "templates" / name).read_text(encoding="utf-8")
