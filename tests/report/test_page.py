import random
import re
from contextlib import contextmanager
from dataclasses import replace

import pytest

import eelma
from eelma import Episode, Step
from eelma.episode import Source

HOSTILE = '</script></pre></svg><img src=x onerror="window.hit=1"><script>window.hit=1</script><!--$\\x$\''


@pytest.fixture(scope="module")
def opened(chromium, tmp_path_factory):
    """Opens a result's report with no network. Any request, dialog or console message fails the test."""
    from playwright.sync_api import sync_playwright

    @contextmanager
    def report(result, width=1100, **options):
        path, trouble = tmp_path_factory.mktemp("page") / "report.html", []
        result.write_report(path)
        with browser.new_context(
            offline=True, viewport={"width": width, "height": 800}, **options
        ) as context:
            page = context.new_page()
            for event in ("console", "pageerror", "dialog"):
                page.on(event, lambda what: trouble.append(str(what)))
            page.on("request", lambda r: r.url == path.as_uri() or trouble.append(r.url))
            page.goto(path.as_uri())
            yield page
        assert not trouble

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield report
        browser.close()


def test_a_reader_clicks_through_from_the_findings_to_a_step(opened, result):
    top = result.pivotal()[0]
    with opened(result) as page:
        sections = page.eval_on_selector_all("main > section", "all => all.map(one => one.id)")
        assert sections == [
            "findings",
            "agents",
            "reward",
            "lags",
            "warnings",
            "notable",
            "unlock-1",
            "unlock-2",
            "pivotal",
            "viewer",
            "about",
        ]
        assert f"{result.comparisons[0].difference:.2f} bits (" in page.inner_text("#findings")
        assert page.locator(".chart svg:visible").count() == 3
        page.select_option("#episode", index=7)
        page.get_by_role("link", name="Where was control gained?").click()
        page.locator("#by-gain a.open").first.click()
        assert page.inner_text("#step-title").startswith(f"Step {top.step} gain +{top.gain:.2f}")
        assert page.inner_text("#action") == "submit password '[masked]'"
        assert "+ heading Dashboard" in page.inner_text("#change")
        assert page.inner_text("#source") == str(top.source)

        page.locator("#timeline button").last.click()
        last = next(s for s in result.steps if (s.agent, s.episode, s.step) == (top.agent, top.episode, 7))
        assert page.inner_text("#before") == last.observation


def test_the_viewer_works_by_keyboard_on_a_narrow_screen(opened, result):
    with opened(result, width=360) as page:
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        page.focus("#measure")
        page.keyboard.press("Tab")
        for key, step in [("Home", 0), ("ArrowLeft", 0), ("ArrowRight", 1), ("End", 7)]:
            page.keyboard.press(key)
            assert page.inner_text("#step-title").startswith(f"Step {step} ")
            assert page.evaluate("document.activeElement.title").startswith(f"Step {step}:")


def test_the_page_and_its_charts_follow_the_theme(opened, result):
    def brightness(selector, name):
        colour = page.eval_on_selector(selector, f"one => getComputedStyle(one).{name}")
        return sum(map(int, re.findall(r"\d+", colour)[:3])) / 3

    with opened(result, color_scheme="dark") as page:
        assert brightness("body", "backgroundColor") < 50 < 130 < brightness(".chart text", "fill")
        page.get_by_role("button", name="Light").click()
        assert brightness("body", "backgroundColor") > 200 > 130 > brightness(".chart text", "fill")


def test_hostile_logs_run_nothing_and_read_as_text(opened, logins):
    def spoiled(step):
        texts = (text and text + HOSTILE for text in (step.observation, step.action))
        return Step(*texts, reasoning=HOSTILE, source=Source(HOSTILE, HOSTILE))

    episodes = [
        replace(
            e, steps=list(map(spoiled, e.steps)), agent=HOSTILE + e.agent, id=e.id + HOSTILE, goal=HOSTILE
        )
        for e in eelma.load(logins)
    ]
    result = eelma.estimate(episodes, method="counts", lags=True)
    assert "<img" not in result._repr_html_()
    # The page's own policy would block a script. It is switched off, so that the escaping is what is tested.
    with opened(result, bypass_csp=True) as page:
        page.locator("#by-influence a.open").first.click()
        for button in page.locator("#timeline button").all():
            button.click()
        assert page.evaluate("[window.hit, document.images.length, document.scripts.length]") == [None, 0, 2]
        for where in ("#goal", "#action", "#before", "#reasoning", "#agents table", "#by-gain pre"):
            assert HOSTILE in page.inner_text(where)


def test_too_little_data_still_gives_a_page_that_says_so(opened, logins):
    with opened(eelma.estimate(eelma.load(logins)[:3], method="counts")) as page:
        assert "Cannot tell." in page.inner_text("#findings")
        assert "Too little data" in page.inner_text("#agents")


def test_100_000_steps_make_a_page_under_10_mb_that_says_what_it_left_out(tmp_path):
    rng = random.Random(0)
    pages = ["".join(rng.choices("<>&'é語 ", k=1500)) for _ in range(600)]  # each character takes six bytes
    lengths = [20_000] + [80] * 1000

    def steps(count):
        return [
            Step(pages[at := rng.randrange(600)], f"go {at % 3}{rng.choice('ab')}") for _ in range(count + 1)
        ]

    result = eelma.estimate([Episode(steps(n)) for n in lengths], method="counts", gamma=0)
    result.write_report(tmp_path / "large.html")
    assert (tmp_path / "large.html").stat().st_size < 10_000_000
    assert re.search(
        r"holds [\d,]+ of 1,001 episodes and\s+[\d,]+ of 100,000", (tmp_path / "large.html").read_text()
    )
