"""Headless Chromium, driven by Playwright on a thread of its own."""

import os
import shutil
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from eelma.errors import EelmaError, require

Value = TypeVar("Value")

_NAMES = (
    *("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome"),
    *(f"/Applications/{name}.app/Contents/MacOS/{name}" for name in ("Chromium", "Google Chrome")),
)
_local = threading.local()


def find_chromium(setting: str | None = None) -> str:
    """The browser that a setting names, or else EELMA_CHROMIUM, or else one on PATH or in /Applications."""
    chosen = setting or os.environ.get("EELMA_CHROMIUM")
    for name in [chosen] if chosen else _NAMES:
        if found := shutil.which(name):
            return found
    raise EelmaError(
        f"Cannot find {repr(chosen) if chosen else 'Chromium on PATH'}. Install Chromium (on Debian: "
        "apt install chromium), or give its path in the world's `chromium` setting or in EELMA_CHROMIUM."
    )


def current_driver() -> "Driver":
    """The driver whose thread this is."""
    driver: Driver = _local.driver
    return driver


class Driver:
    """Playwright's objects work only on the thread that made them, and never inside an event loop.

    Running them all on one private thread lets a world be used from any thread, and from a notebook.
    """

    def __init__(self, chromium: str | None) -> None:
        self._api = require("playwright.sync_api", "browser", "A world in a browser")
        self._path = find_chromium(chromium)
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="eelma-browser")
        self.playwright: Any = None

    def run(self, work: Callable[[], Value]) -> Value:
        try:
            return self._thread.submit(self._run, work).result()
        except self._api.Error as error:
            raise EelmaError(
                f"The browser failed: {str(error).splitlines()[0].rstrip('.')}. "
                f"Check that {self._path} starts and that the site is up, or lower concurrency."
            ) from error

    def launch(self, **options: Any) -> Any:
        # Ctrl-C is left to Python, so that a closing browser is never logged as a failed action.
        return self.playwright.chromium.launch(
            **{"executable_path": self._path, "handle_sigint": False} | options
        )

    def close(self) -> None:
        if self.playwright is not None:
            self.run(self.playwright.stop)  # this also ends every browser that it launched
            self.playwright = None
        self._thread.shutdown()

    def _run(self, work: Callable[[], Value]) -> Value:
        if self.playwright is None:
            _local.driver, self.playwright = self, self._api.sync_playwright().start()
        return work()
