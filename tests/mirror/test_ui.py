"""MLflow's real UI, in a browser."""

import re
import signal
from contextlib import contextmanager

import requests
from helpers import EXAMPLE, ROOT, blobs, start, sweep
from playwright.sync_api import expect
from servers import wait_for


@contextmanager
def ui():
    server = start("ui")
    try:
        link = server.stdout.readline().strip()
        assert link.startswith("http://127.0.0.1:")
        yield link
    finally:
        server.send_signal(signal.SIGINT)
        server.communicate(timeout=60)
    assert server.returncode == 0


def test_from_the_link_to_the_runs_the_report_and_the_registry(browser, local_mlflow):
    result = sweep(EXAMPLE, name="customers", k="1-11", seeds=1, init="random", quick=False)
    result.choose(4, "Four teams", "North,South,East,West", mlflow=False)
    result.export("model", register="segments")
    sweep(blobs(), name="later", seeds=15)  # more runs than the UI loads at once
    with ui() as link:
        page = browser.new_page(viewport={"width": 1700, "height": 1100})
        page.set_default_timeout(60_000)
        expect.set_options(timeout=60_000)
        page.goto(link)
        for name in ("later", "customers"):
            expect(page.get_by_role("link", name=name, exact=True)).to_be_visible()
        children = page.get_by_role("link", name="random seed=0")
        assert children.count() == 0

        manual = (ROOT / "docs" / "mlflow.md").read_text(encoding="utf-8")
        search = page.get_by_placeholder("metrics.rmse")
        search.fill(re.search(r"```text\n(.*)", manual)[1])
        search.press("Enter")
        expect(children).to_have_count(11)
        # The grid moves its rows without reordering them in the document.
        from_the_top = """links => links
            .sort((a, b) => a.getBoundingClientRect().y - b.getBoundingClientRect().y)
            .map(link => link.innerText)"""
        runs = result.runs.query("init == 'random'")
        for measure in ("inertia", "k"):  # as text, 9 would sort above 11
            ks = runs.sort_values(measure, ascending=False).k
            names = [f"k={k} random seed=0 · customers" for k in ks]
            page.get_by_role("columnheader").get_by_text(measure, exact=True).click()
            wait_for(
                lambda names=names: children.evaluate_all(from_the_top) == names, 60, pause=0.2
            )

        page.goto(link)
        page.get_by_role("link", name="customers", exact=True).click()
        expect(page.get_by_text("k = 4: 4 segments").first).to_be_visible()
        page.get_by_role("tab", name="Model metrics").click()
        expect(page.get_by_text("bcss_by_k").first).to_be_visible()
        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_text("report.html").first.click()
        report = page.frame_locator("iframe")
        expect(report.locator("h1")).to_contain_text("4 segments")
        last = report.locator("h2").last
        expect(last).not_to_be_in_viewport()
        report.locator("nav").get_by_text(last.inner_text()).click()
        expect(last).to_be_in_viewport()

        page.goto(f"{link.partition('#')[0]}#/models/segments/versions/1")
        for text in ("Four teams", "North", "Inputs (", "Outputs (1)"):
            expect(page.get_by_text(text).first).to_be_visible()


def test_a_file_store_is_served(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", str(tmp_path / "mlruns"))
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    sweep(blobs(), k="2")
    with ui() as link:
        server, experiment = re.match(r"(.*)/#/experiments/(\d+)/", link).groups()
        search = {"experiment_ids": [experiment]}
        answer = requests.post(f"{server}/api/2.0/mlflow/runs/search", json=search)
    assert len(answer.json()["runs"]) == 5
