"""Reports, in a real browser where it matters."""

import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import EXAMPLE, blobs, ktrack, sweep
from matplotlib.figure import Figure
from playwright.sync_api import expect
from sklearn.metrics import adjusted_rand_score

import tracker

AWKWARD = ["<b>bold</b>", "$x^$", "日本語", "<script>alert(1)</script>"]


def opened(browser, path, width=1200):
    """The page, and a list that collects its complaints and requests."""
    page, events = browser.new_page(viewport={"width": width, "height": 800}), []
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", events.append)
    page.on("dialog", events.append)
    page.on(
        "request",
        lambda request: request.url == path.resolve().as_uri() or events.append(request.url),
    )
    page.goto(path.resolve().as_uri())
    return page, events


def fits_the_screen(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_report_is_whole_offline_and_switches_k(browser):
    result = sweep(EXAMPLE, k="1-7", seeds=3, quick=False)
    page, events = opened(browser, result.report())
    expect(page.locator("h1")).to_have_text(result.verdict.headline)
    expect(page.locator(".bar:visible").last).to_be_in_viewport()
    shown = page.locator("figure:visible").evaluate_all("all => all.map(one => one.dataset.chart)")
    assert sorted(name.removesuffix("-k4") for name in shown) == sorted(result.charts)
    assert len(shown) == 12
    for k in range(2, 8):
        page.locator(".tabs > label", has_text=f"k = {k}").click()
        expect(page.locator("[data-chart^=scatter]:visible")).to_have_attribute(
            "data-chart", f"scatter-k{k}"
        )
        expect(page.locator(".bar:visible")).to_have_count(k)
    assert events == []
    assert fits_the_screen(opened(browser, result.report(), width=360)[0])


def test_names_appear_as_typed(browser):
    table = blobs(centers=[(0, 0, 0), (9, 0, 9), (0, 9, 9)]).set_axis(AWKWARD[:3], axis=1)
    result = sweep(table, name="<i>x</i>/../y")
    result.choose(3, AWKWARD[3], AWKWARD[1:], mlflow=False)
    page, events = opened(browser, result.report("r.html"))
    for text in (*AWKWARD, "<i>x</i>/../y"):
        assert text in page.locator("article").inner_text()
    assert set(AWKWARD[:3]) <= set(page.locator("[data-chart=heatmap-k3] text").all_text_contents())
    assert (events, page.locator("script").count()) == ([], 0)
    assert r"\<script\>" in result.report("r.md").read_text()


def test_fifty_segments_of_two_hundred_features(browser):
    random = np.random.default_rng(0)
    table = random.normal(size=(50, 200))[np.arange(2_500) % 50] + random.normal(
        0, 0.2, (2_500, 200)
    )
    path = sweep(table, k="49-51", init="k-means++").report("r.html")
    assert path.stat().st_size < 3_000_000
    page, events = opened(browser, path, width=360)
    assert (page.locator(".bar:visible").count(), events, fits_the_screen(page)) == (50, [], True)


def test_no_id_or_free_text_is_stored_or_reported(home):
    table = blobs().assign(
        id=[f"secret-{i}" for i in range(300)],
        remark=[f"secret remark {i % 200}" for i in range(300)],
        kind=["secret kind", *["usual"] * 299],
    )
    sweep(table, quick=False)
    assert not [
        path for path in home.rglob("*") if path.is_file() and b"secret" in path.read_bytes()
    ]


def test_markdown_comes_with_its_images():
    path = sweep(blobs()).report("out/my report.md")
    images = re.findall(r"!\[.*\]\((.*)\)", path.read_text())
    assert len(images) == 10
    for image in images:
        assert (
            ElementTree.parse(path.parent / image.replace("%20", " ")).getroot().tag.endswith("svg")
        )


def test_a_result_shows_itself_in_a_notebook():
    result = sweep(blobs())
    assert result._repr_html_().count("<svg") == 2
    assert "gap" not in result.charts
    assert all(isinstance(result.chart(name), Figure) for name in result.charts)
    line = result.chart("inertia").axes[0].lines[0]
    assert list(line.get_ydata()) == result.k_curve.inertia.tolist()
    points = np.vstack(
        [line.get_xydata() for line in result.chart("scatter", k=2).axes[0].lines[::2]]
    )
    assert np.sort(points[:, 0]) == pytest.approx(np.sort(blobs().a))


def test_a_comparison_goes_by_agreement_not_inertia(browser):
    table = blobs(spread=2.5) * [1, 30]
    scaled, raw = (
        sweep(table, k=3, scale="standard", quick=False),
        sweep(table.iloc[::-1, ::-1].head(250), k=3, scale="none"),
    )
    stranger = sweep(blobs(seed=5))
    found = tracker.compare(scaled, raw, stranger).to_dict()
    expected = adjusted_rand_score(
        *(each.predict(table.tail(250)).segment for each in (scaled, raw))
    )
    assert found["agreement"][0] | {"adjusted_rand": 0} == {
        "a": "table",
        "b": "table-none-quick",
        "shared_rows": 250,
        "adjusted_rand": 0,
    }
    assert [row["adjusted_rand"] for row in found["agreement"]] == [
        pytest.approx(expected),
        None,
        None,
    ]
    assert found["differences"]["scale"] == ["standard", "none", "standard"]

    screen = ktrack("report", 1, 2, 3, "-o", "c.html").stdout
    assert "cannot be compared" in screen
    assert "too few rows" in screen
    assert found["winner"] is None
    page, events = opened(browser, Path("c.html"), width=360)
    assert (page.locator("figure").count(), events, fits_the_screen(page)) == (4, [], True)


def test_declaring_a_code_missing_keeps_the_rows_comparable():
    table = blobs(centers=[(0, 0, 0), (10, 0, 5), (0, 10, 9)])
    table.loc[::2, "c"] = -200
    (pair,) = tracker.compare(sweep(table), sweep(table, missing=-200)).to_dict()["agreement"]
    assert pair["shared_rows"] == 300


def test_a_row_of_typical_values_holds_one_statistic():
    table = blobs(centers=[(0, 0), (30, 0)]).sort_values("a")
    table["flag"] = [0] * 147 + [2] * 63 + [0] * 90
    text = sweep(table, k=2, features="a,b").report("r.md").read_text()
    assert re.search(r"flag \S*mean.* 0\.04 \| 0\.8 \|", text)
    text = sweep(table.assign(flag=table.flag / 2), k=2, features="a,b").report("r.md").read_text()
    assert "| 2.0% | 40% |" in text
