"""The manual's commands run, and its generated pages are current."""

import re
import runpy
import shlex
import shutil

import pytest
from helpers import EXAMPLE, ROOT, ktrack, sql, sweep

DOCS = ROOT / "docs"
PAGES = [*ROOT.glob("*.md"), *DOCS.glob("*.md")]


def blocks(page, language):
    return re.findall(rf"```({language})\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def test_generated_pages_are_current():
    for name, page in runpy.run_path(str(DOCS / "generate.py"))["PAGES"].items():
        assert (DOCS / name).read_text(encoding="utf-8") == page(), "run `make docs`"


def test_every_command_has_an_example():
    commands = blocks(DOCS / "commands.md", "text")
    assert len(commands) == 14
    assert all("Example: ktrack " in text for _, text in commands)


def followed(page):
    """Run a page from top to bottom; returns the names that its Python left."""
    shutil.copytree(ROOT / "examples", "examples")
    names = {}
    for language, code in blocks(DOCS / page, "sh|python"):
        if language == "python":
            exec(code, names)
        else:
            for line in code.splitlines():
                ktrack(*shlex.split(line)[1:])
    return names


def test_the_page_on_daily_use_runs(local_mlflow):
    followed("daily.md")
    assert "Premium" in ktrack("select", "february").stdout
    assert len(sql("SELECT * FROM verdicts")) == 6


def test_the_page_on_big_tables_runs(local_mlflow):
    followed("big.md")
    assert sql(
        "SELECT DISTINCT algorithm, scored_rows FROM run_results WHERE init = 'refined'"
    ) == [{"algorithm": "polished", "scored_rows": 400_000}]


def test_the_guide_runs(local_mlflow, tmp_path):
    names = followed("guide.md")
    assert names["result"].segments.name.tolist() == ["Bargain", "Regular", "Dormant", "Premium"]
    assert (tmp_path / "scatter.png").exists()


def test_the_readme_shows_real_output():
    ((_, shown),) = blocks(ROOT / "README.md", "text")
    done = ktrack("run", EXAMPLE, "--no-mlflow")
    printed = (done.stderr + done.stdout).splitlines()
    assert [line for line in shown.splitlines() if line not in [*printed, "…"]] == []


def test_the_queries_answer(database):
    sweep(EXAMPLE, name="customers", quick=False).choose(4, "Why not", mlflow=False)
    queries = blocks(DOCS / "sql.md", "sql")
    assert len(queries) == 12
    for _, query in queries:
        assert sql(query), query


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
