"""What a reader sees: nothing cut off, and everything about the k that was chosen."""

import re

import numpy as np
import pandas as pd
import pytest
from helpers import EXAMPLE, blobs, ktrack, sweep
from playwright.sync_api import expect
from sklearn.metrics import adjusted_rand_score

import tracker

CUT_OFF = """() => [...document.querySelectorAll("table, td, th, svg text, .bar")].filter(each => {
    const own = each.getBoundingClientRect()
    const room = (each.closest("svg, .table") || document.body).getBoundingClientRect()
    const spills = each.matches("td, th") && each.scrollWidth > each.clientWidth + 1
    return own.width && (spills || own.left < room.left - 1 || own.right > room.right + 1
        || own.top < room.top - 1 || own.bottom > room.bottom + 1)
}).map(each => each.textContent.slice(0, 60))"""


def survey():
    """200 long names that differ only in the middle; the last column marks a small group."""
    random = np.random.default_rng(0)
    group = np.repeat(range(4), [300, 300, 300, 30])
    values = random.normal(size=(930, 200)) + random.normal(0, 0.8, (4, 200))[group]
    values[:, -1] = random.normal(size=930) + 30 * (group == 3)
    name = "How satisfied were you with aspect {} of the service that you received last month?"
    return pd.DataFrame(values, columns=[name.format(j) for j in range(200)])


@pytest.mark.parametrize("table", [EXAMPLE, survey()], ids=["customers", "survey"])
def test_nothing_is_cut_off(browser, table):
    result = sweep(table, k="1-12" if table is EXAMPLE else "3-4", quick=table is not EXAMPLE)
    names = [f"Customers of the {word} kind, who mostly come at WEEKENDS" for word in "ABCD"]
    result.choose(4, "Four teams", names, mlflow=False)
    other = sweep(table, k="3-4", scale="robust", name="a sweep with a rather long name " * 3)
    for path in (result.report(), tracker.compare(result, other).report()):
        for width, media in ((320, "screen"), (768, "screen"), (1280, "screen"), (700, "print")):
            page = browser.new_page(viewport={"width": width, "height": 800})
            page.emulate_media(media=media)
            page.goto(path.as_uri())
            page.add_style_tag(content=".panel { display: block !important }")
            assert page.evaluate(CUT_OFF) == [], (path, width)
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            page.close()


def test_the_largest_effects_come_first_and_the_rest_is_counted():
    result = sweep(survey(), k=4, scale="standard")
    texts = [each.get_text() for each in result.chart("heatmap").axes[0].texts]
    labels = [each for each in texts if "aspect" in each or "…" in each]
    assert "199" in labels[0]
    assert len(set(labels)) == 16
    assert "not shown: 184 features with smaller effects" in texts
    assert "no typical value: 136." in result.report("r.md").read_text()


def test_the_page_is_dark_on_a_dark_screen_but_not_on_paper(browser):
    page = browser.new_page(color_scheme="dark")
    page.goto(sweep(blobs()).report().as_uri())

    def brightness(selector, of):
        colour = page.locator(selector).first.evaluate(f"e => getComputedStyle(e).{of}")
        return np.mean(list(map(int, re.findall(r"\d+", colour)[:3])))

    assert brightness("article", "backgroundColor") < 40
    assert min(brightness("h1", "color"), brightness("svg text", "fill")) > 150
    page.emulate_media(media="print")
    assert brightness("article", "backgroundColor") == 255


def test_links_work_in_a_sandboxed_frame_as_mlflow_has(browser):
    page = browser.new_page()
    page.set_content("<iframe sandbox=allow-scripts width=1000 height=600></iframe>")
    show = "t => { document.querySelector('iframe').src = URL.createObjectURL(new Blob([t], {type: 'text/html'})) }"  # noqa: E501
    page.evaluate(show, sweep(blobs()).report().read_text())
    frame = page.frame_locator("iframe")
    frame.get_by_role("link", name="Inits").click()
    expect(frame.get_by_role("heading", name="Inits")).to_be_in_viewport()


def test_everything_follows_the_chosen_k(browser):
    result = sweep(blobs(600), quick=False)
    stale = result.report().read_text()
    result.choose(4, "Four teams", "North,South,East,West", mlflow=False)
    chosen = result.to_dict()["chosen"]
    assert (result.k, result.structure, chosen["k"], chosen["structure"]) == (3, "clear", 4, "weak")
    page = browser.new_page()
    page.goto(result.report().as_uri())
    assert page.content() != stale
    expect(page.locator("h1")).to_have_text("k = 4: 4 segments, not all clearly separated.")
    expect(page.locator(".badge")).to_have_text("Weak structure")
    expect(page.locator("header")).to_contain_text("different. k = 3: 3 segments")
    explained = result.k_curve.set_index("k").explained[4]
    expect(page.locator(".panel:visible")).to_contain_text(f"k = 4 explains {explained:.0%}")
    expect(page.locator("tr.marked", has_text="the decision").locator("td").first).to_have_text("4")
    for chart in ("scatter", "heatmap", "silhouette_profile"):
        expect(page.locator(f"[data-chart={chart}-k4]")).to_contain_text("1 North")
    assert re.search(r"^> +4 ", ktrack("select").stdout, re.MULTILINE)


def test_a_quick_sweeps_report_is_rewritten():
    path = sweep(blobs()).report()
    ktrack("choose", 1, "--k", 2, "--why", "Two teams", "--no-mlflow")
    assert "Two teams" in path.read_text()


def test_typical_values_have_the_digits_that_tell_segments_apart():
    table = blobs().set_axis(["density", "latitude"], axis=1) / 10_000 + [0.99, 51.5]
    text = sweep(table, k=3).report("r.md").read_text()
    for column in table:
        cells = re.search(rf"^\| {column} \|(.*)\|", text, re.MULTILINE)[1].split("|")
        medians = [float(cell.split()[0]) for cell in cells]
        assert np.ptp(medians) == pytest.approx(0.001, rel=0.1)


def test_counts_agree_where_most_clusters_are_too_small():
    result = sweep(np.random.default_rng(1).normal(size=(25, 6)), k=12)
    result.choose(12, "To see", mlflow=False)
    text, segments = result.report("r.md").read_text(), result.segments
    rest = 25 - segments["size"].sum()
    assert f"Of the 12 clusters, {12 - len(segments)} are too small to count ({rest} rows" in text
    assert f"| – | {rest} (" in text
    assert "few outliers" not in text


def test_a_comparison_names_the_recipe_that_finds_the_groups():
    random = np.random.default_rng(0)
    group = np.arange(900) % 3
    table = pd.DataFrame(random.normal(size=(900, 4)) + 5 * np.eye(4)[group], columns=list("abcd"))
    table["d"] *= 1_000
    sweeps = [sweep(table, scale=each, quick=False) for each in ("none", "standard", "cosine")]
    compared = tracker.compare(*sweeps)
    assert compared.winner is sweeps[1]
    assert adjusted_rand_score(group, sweeps[1].predict(table).segment) > 0.95
    expected = pd.crosstab(*(each.predict(table).segment for each in sweeps[1::-1])).stack()
    overlaps = [row for row in compared.to_dict()["overlaps"] if row["sweep"] == sweeps[0].sweep]
    found = {(row["leading_segment"], row["segment"]): row["rows"] for row in overlaps}
    assert found == expected[expected > 0].to_dict()
    text = compared.report("c.md").read_text()
    assert text.startswith(f"# Use {sweeps[1].sweep}, with 3 segments.")
    assert all(each in text for one in sweeps for each in one.segments.description)
