"""The HTML report, in a real browser."""

import random
import shutil

import pytest

import ctcasr
from ctcasr.scoring.page import render_page

playwright = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")

SAID = {"ann-1": "go to the boutique", "ann-2": "all is well", "bob-1": "we saw milan"}
OLD = {"ann-1": "go two bootik", "ann-2": "all is well", "bob-1": "we saw milan"}
NEW = {"ann-1": "go two the boutique", "ann-2": "all is well", "bob-1": "we saw mulong there"}


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
        yield driver.chromium.launch(executable_path=CHROMIUM, args=flags)


@pytest.fixture
def show(browser, tmp_path):
    page, faults, path = browser.new_page(), [], tmp_path / "report.html"
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))

    def load(*scores, reference="ref"):
        path.write_text(render_page(reference, scores), encoding="utf-8")
        page.goto(path.as_uri())
        return page

    yield load
    page.close()
    assert faults == []


def listed(page):
    return page.locator("article h3 bdi").all_text_contents()


def test_filters(show):
    page = show(ctcasr.score(SAID, NEW))
    assert page.inner_text(".rate").strip() == "30.00%"
    assert listed(page) == ["bob-1", "ann-1"]
    page.check("[name=correct]")
    assert listed(page) == ["bob-1", "ann-1", "ann-2"]
    page.fill("[name=search]", "MULONG")
    assert listed(page) == ["bob-1"]
    page.click("#kinds >> text=Homophone")
    assert listed(page) == ["ann-1"] and page.locator(".chosen bdi").all_text_contents() == ["to", "two"]
    page.click(".groups >> text=ann")
    assert listed(page) == ["ann-1", "ann-2"]


def test_two_systems(show):
    page = show(ctcasr.score(SAID, OLD), ctcasr.score(SAID, NEW))
    assert "too little data to test" in page.inner_text(".verdict")
    for order, expected in ("worse", "bob-1"), ("better", "ann-1"):
        page.select_option("[name=order]", order)
        assert listed(page) == [expected] and page.locator(".words").count() == 2


@pytest.mark.parametrize("sclite", [False, True])
def test_alignments_are_the_librarys(show, sclite):
    rng = random.Random(0)
    texts = [" ".join(rng.choices(["a", "to", "two", "cart", "cat"], k=rng.randint(0, 9))) for _ in range(80)]
    result = ctcasr.score(texts[:40], texts[40:], sclite=sclite)
    page = show(result)
    page.select_option("[name=order]", "file")
    page.check("[name=correct]")
    page.click("#more")
    expected = [word for number in range(40) for pair in result.pairs(number) for word in pair[:2]]
    assert page.locator(".words bdi").all_text_contents() == expected
    assert page.is_hidden("#more")


def test_transcripts_stay_text(show):
    words = ["</script><marquee>", '"><marquee>', "<!--<script>", "&lt;", "{{7*7}}"]
    said = {f"<marquee>{number}-1": " ".join(words) for number in range(2)}
    result = ctcasr.score(said, dict.fromkeys(said, "<marquee>"), normalize="none", keywords=words)
    page = show(result, reference="</title><marquee>")
    assert page.locator("marquee").count() == 0
    assert page.locator("article").first.locator(".words bdi:first-child").all_text_contents() == words


def test_no_errors_and_no_words(show):
    assert listed(show(ctcasr.score(["", ""], ["", ""]), ctcasr.score(["", ""], ["", ""]))) == []


def test_columns_and_punctuation(show, tmp_path):
    (tmp_path / "ref.csv").write_text("id,accent,text\nu1,<b>Irish,Go to bed.\nu2,,All is well.\n")
    page = show(ctcasr.score(tmp_path / "ref.csv", {"u1": "Go two bed.", "u2": "all as well."}, by="accent"))
    for group, expected in ("<b>Irish", "u1"), ("(empty)", "u2"):
        page.locator(".groups").get_by_text(group).click()
        assert listed(page) == [expected]
    assert "Capitals 2 1.000 0.500 0.667" in " ".join(page.inner_text(".punctuation").split())
