"""The size of a report, and how long a browser takes to open and filter it.

    python benchmarks/report.py LOG...     all four measures on each log
    python benchmarks/report.py --large    a generated log that is past the page's limits

The peer is the same browser opening the same episodes as a plain text file. Each time runs until the next
frame is drawn, and is the median of five. Exits 1 if a target is missed.
"""

import argparse
import random
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from urllib.parse import urlencode

from playwright.sync_api import Browser, Page, sync_playwright

import eelma
from eelma.readers import write
from eelma.worlds.browser import find_chromium

MEGABYTES = 15
OPENING, MOVING = 1.0, 0.2  # seconds that an ordinary log may take
RUNS = 5

# Goes to an address, and waits until the page has drawn it.
SHOW = """async (address) => {
  const frame = () => new Promise(requestAnimationFrame), main = document.querySelector("main");
  if (address) location.hash = address;
  do await frame(); while (main && main.dataset.shown !== location.hash);
  await frame();
}"""


def large() -> list[eelma.Episode]:
    """300,000 steps whose texts are all different."""
    rng = random.Random(0)
    words = ["".join(rng.choices("abcdefghijklmnop", k=6)) for _ in range(5000)]
    return [
        eelma.Episode(
            [eelma.Step(" ".join(rng.choices(words, k=30)), f"open {rng.choice(words)}") for _ in range(30)],
            agent=f"agent {number % 10}",
            id=str(number),
            task=str(number // 10),
            reward=rng.randrange(2),
        )
        for number in range(10_000)
    ]


def seconds(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def opening(browser: Browser, url: str) -> float:
    with browser.new_page() as page:
        return seconds(lambda: (page.goto(url, timeout=0), page.evaluate(SHOW)))


def moves(page: Page, log: list[eelma.Episode]) -> dict[str, float]:
    """Each move starts from the whole table. The text that is sought is nowhere, so all of it is read."""
    one = max(log, key=lambda episode: len(episode.steps))
    other = next((e for e in log if e.task == one.task and e is not one), one)
    names = {"agent": one.agent, "episode": one.id}
    addresses = {
        "agent and reward": "#episodes?" + urlencode({"agent": one.agent, "max": 0}),
        "text": "#episodes?text=zzqq+absent",
        "sort": "#episodes?sort=-steps",
        "grid": "#grid",
        "longest run": "#run?" + urlencode(names),
        "side by side": "#compare?"
        + urlencode({**names, "other-agent": other.agent, "other-episode": other.id}),
    }

    def once(address: str) -> float:
        page.evaluate(SHOW, "#episodes")
        return seconds(lambda: page.evaluate(SHOW, address))

    return {name: median(once(address) for _ in range(RUNS)) for name, address in addresses.items()}


def measure(name: str, log: list[eelma.Episode], ordinary: bool) -> bool:
    result = eelma.estimate(log, lags=True, measures=None if ordinary else "steering", progress=False)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        report, plain = Path(folder, "report.html"), Path(folder, "log.txt")
        writing = seconds(lambda: result.write_report(report))
        write(log, plain)
        browser = playwright.chromium.launch(executable_path=find_chromium())
        own = median(opening(browser, f"{report.as_uri()}#episodes") for _ in range(RUNS))
        peer = opening(browser, plain.as_uri()) if ordinary else None
        page = browser.new_page()
        page.goto(report.as_uri())
        whole = "which is all of them" in page.text_content("#about")
        times, size = moves(page, log), report.stat().st_size / 1e6
        page.evaluate(SHOW, "#episodes")
        rows = page.inner_text("#episodes-view [role=status]")
        print(f"{name}: {plain.stat().st_size / 1e6:.1f} MB of log, {size:.1f} MB of report.")
    print(f"  It was written in {writing:.1f} s.")
    print(f"  It has rows for {rows} of {len(log):,}, and {'all' if whole else 'some'} of their text.")
    print(
        f"  It opens in {own:.2f} s"
        + (f", {own / peer:.2f} of the plain text's {peer:.1f} s." if peer else ".")
    )
    print("  " + ", ".join(f"{move} {1000 * took:.0f} ms" for move, took in times.items()))
    quick = own <= OPENING and max(times.values()) <= MOVING
    return size <= MEGABYTES and rows.startswith(f"{len(log):,} ") and (not ordinary or (whole and quick))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("logs", nargs="*")
    parser.add_argument("--large", action="store_true")
    given = parser.parse_args()
    held = [measure(path, list(eelma.load(path)), True) for path in given.logs]
    held += [measure("generated", large(), False)] if given.large else []
    sys.exit(not all(held))
