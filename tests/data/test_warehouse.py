"""From and to real PostgreSQL, SQLite and DuckDB, and the model as SQL inside each."""

import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import psycopg
import pytest
import sqlalchemy as sa
import sqlglot
from helpers import RECIPES, blobs, ktrack, mixed_table, sweep

from tracker import KtrackError

pytestmark = pytest.mark.filterwarnings("ignore::tracker.DriftWarning")
TABLE = (blobs() + 20).assign(who=[f"{i:04}" for i in range(300)], day=pd.Timestamp("2024-03-01"))


class Warehouse:
    """Through each engine's own driver, with no ktrack in between."""

    def __init__(self, dialect, url):
        self.dialect, self.url = dialect, url

    def put(self, name, table):
        if self.dialect == "duckdb":
            with duckdb.connect("w.duckdb") as connection:
                connection.from_df(table).create(name)
        else:
            table.to_sql(name, sa.create_engine(self.url, poolclass=sa.NullPool), index=False)

    def get(self, query):
        place = self.url.replace("+psycopg", "").removeprefix(f"{self.dialect}:///")
        driver = {"postgres": psycopg, "sqlite": sqlite3, "duckdb": duckdb}[self.dialect]
        with closing(driver.connect(place)) as connection:
            cursor = connection.execute(query)
            return pd.DataFrame(cursor.fetchall(), columns=[c[0] for c in cursor.description])


@pytest.fixture(params=["postgres", "sqlite", "duckdb"])
def warehouse(request):
    if request.param == "postgres":
        return Warehouse("postgres", request.getfixturevalue("postgres").new_database())
    return Warehouse(request.param, f"{request.param}:///w.{request.param}")


def test_a_table_goes_out_and_comes_back_labelled(warehouse):
    warehouse.put("people", TABLE)
    result, plain = sweep(warehouse.url, table="people"), sweep(TABLE)
    assert result.history.sweep.dataset_id == plain.history.sweep.dataset_id
    result.predict_to(warehouse.url, warehouse.url, table="people", into="la belle")
    written = warehouse.get('SELECT * FROM "la belle"')
    assert written.segment.tolist() == plain.predict(TABLE).segment.tolist()
    assert written[["a", "who"]].to_numpy().tolist() == TABLE[["a", "who"]].to_numpy().tolist()
    assert str(written.day[0]).startswith("2024-03-01")

    with pytest.raises(KtrackError, match="already has a table 'la belle'"):
        result.predict_to(TABLE[:5], warehouse.url, into="la belle")
    with pytest.raises(KtrackError, match="is the input"):
        result.predict_to(warehouse.url, warehouse.url, table="people", into="people", replace=True)
    with pytest.raises(KtrackError, match="oops"):
        result.predict_to(TABLE.assign(a="oops"), warehouse.url, into="la belle", replace=True)
    assert len(warehouse.get('SELECT * FROM "la belle"')) == 300
    result.predict_to(TABLE[:5], warehouse.url, into="la belle", replace=True)
    assert len(warehouse.get('SELECT * FROM "la belle"')) == 5
    with pytest.raises(KtrackError, match="The tables are: la belle, people"):
        sweep(warehouse.url)


def test_a_query_filters_derives_and_changes_nothing(warehouse):
    warehouse.put("people", TABLE)
    warehouse.put("later", TABLE[:50])
    result = sweep(warehouse.url, query="SELECT who, a, b * 2 AS c FROM people WHERE a < 25;")
    assert result.history.sweep.n_rows == (TABLE.a < 25).sum()
    expected = result.predict(TABLE.assign(c=TABLE.b * 2)).segment
    assert result.predict(warehouse.url, table="later").segment.equals(expected[:50])
    inside = warehouse.get(result.sql(warehouse.dialect, "people"))
    assert inside.segment.tolist() == expected.tolist()
    for query in (
        "DELETE FROM people",
        "SELECT 1; DROP TABLE people",
        "WITH gone AS (DELETE FROM people RETURNING *) SELECT * FROM gone",
        "SELECT nothing FROM people",
    ):
        with pytest.raises(KtrackError):
            sweep(warehouse.url, query=query)
    assert len(warehouse.get("SELECT * FROM people")) == 300


def test_no_password_is_stored_or_shown(postgres, home):
    url = sa.make_url(postgres.new_database())
    Warehouse("postgres", url.render_as_string(False)).put("people", TABLE)
    address, password = url.render_as_string(False), url.password
    done = [
        ktrack("run", address, "--k", "2-3", "--no-mlflow", "--json"),
        ktrack("predict", "people", address, "-o", address, "--into", "out", "--json"),
        ktrack("run", address, "--table", "absent", "--no-mlflow", status=1),
        ktrack("run", address.replace(password, f"{password}@/x"), "--no-mlflow", status=1),
    ]
    assert not [each for each in done if password in each.stdout + each.stderr]
    assert not [path for path in home.rglob("*.*") if password.encode() in path.read_bytes()]


@pytest.mark.parametrize(("seed", "scale"), list(enumerate(RECIPES)))
def test_sql_equals_predict_on_every_row(postgres, seed, scale):
    table, new = mixed_table(seed)
    result = sweep(table, scale=scale, features=list(table), k=4, missing="-999.9")
    expected = result.predict(new).segment.fillna(0).tolist()
    urls = {
        "postgres": postgres.new_database(),
        "sqlite": "sqlite:///w.sqlite",
        "duckdb": "duckdb:///w.duckdb",
    }
    for dialect, url in urls.items():
        (warehouse := Warehouse(dialect, url)).put(
            "New", new.assign(n=range(len(new))).convert_dtypes()
        )
        found = warehouse.get(result.sql(dialect, '"New"')).sort_values("n")
        assert list(found) == [*new, "n", "segment"]
        assert found.segment.fillna(0).tolist() == expected, dialect
        assert result.predict(url).segment.fillna(0).tolist() == expected, dialect
    for dialect in ("bigquery", "snowflake"):
        assert len(sqlglot.parse(result.sql(dialect, "a.b.c"), dialect)) == 1


def test_sql_takes_lists_and_durations(postgres):
    table = pd.DataFrame(
        {"wait": pd.to_timedelta(TABLE.a.round(), "s"), "v": TABLE[["a", "b"]].to_numpy().tolist()}
    )
    result = sweep(table)
    expected = result.predict(table).segment.tolist()
    assert (
        duckdb.connect().register("t", table).sql(result.sql("duckdb", "t")).df().segment.tolist()
        == expected
    )
    with psycopg.connect(postgres.new_database().replace("+psycopg", "")) as connection:
        connection.execute("CREATE TABLE t (wait interval, v float8[])")
        connection.cursor().executemany("INSERT INTO t VALUES (%s, %s)", table.to_numpy().tolist())
        assert [row[-1] for row in connection.execute(result.sql("postgres", "t"))] == expected


def test_a_query_on_a_file_derives_the_same_columns_for_new_rows():
    shown = TABLE.assign(a=TABLE.a.map("€{:.2f}".format), day="31/01/2024")
    shown.to_csv("t.csv", index=False)
    query = "SELECT who, a, ln(b) AS b, a / b AS ratio FROM t WHERE b > 0 AND day < '2024-02-01'"
    result = sweep("t.csv", query=query.replace("a / b", "a / t.b"), features="a,b")
    by_hand = TABLE.assign(a=TABLE.a.round(2), b=np.log(TABLE.b))
    plain = sweep(by_hand, features="a,b")
    assert result.k_curve.inertia.tolist() == pytest.approx(plain.k_curve.inertia.tolist())
    shown.loc[0, "b"] = -1
    shown.to_csv("new.csv", index=False)
    found = result.predict("new.csv")
    assert found.segment[1:].equals(plain.predict(by_hand).segment[1:])
    assert (found.who[7], found.ratio[1]) == ("0007", by_hand.a[1] / TABLE.b[1])
    assert result.predict(shown).segment.equals(found.segment)
    shown.assign(a="$5").to_csv("new.csv", index=False)
    with pytest.raises(KtrackError, match=r"'a' is in \$"):
        result.predict("new.csv")
    for bad in ("SELECT * FROM t, read_csv('new.csv')", "SELECT absent FROM t", "SELEC"):
        with pytest.raises(KtrackError, match="query"):
            sweep("t.csv", query=bad)


def test_a_query_may_group_rows():
    pd.concat([TABLE] * 3).to_csv("orders.csv", index=False)
    result = sweep("orders.csv", query="SELECT who, sum(a) AS a, avg(b) AS b FROM x GROUP BY who")
    found = result.predict("orders.csv")
    assert (result.k, len(found)) == (3, 300)
    assert found.groupby("segment").size().tolist() == result.segments["size"].tolist()


def test_a_workbook_keeps_text_as_text():
    result = sweep(TABLE)
    for _ in range(2):
        result.predict_to(TABLE.assign(note="=1+1", card=10**17 + 1), "out.xlsx")
    cells = {
        h.value: c for h, c in zip(*openpyxl.load_workbook("out.xlsx").active[1:2], strict=True)
    }
    assert [cells[n].value for n in ("who", "note", "card")] == ["0000", "=1+1", str(10**17 + 1)]
    assert (cells["note"].data_type, cells["day"].value) == ("s", TABLE.day[0])
    assert pd.read_excel("out.xlsx").segment.tolist() == result.predict(TABLE).segment.tolist()
    TABLE.to_excel("own.xlsx")
    before = Path("own.xlsx").read_bytes()
    with pytest.raises(KtrackError, match="another file"):
        result.predict_to(TABLE, "own.xlsx")
    assert Path("own.xlsx").read_bytes() == before
