"""Files as people save them give the clean file's matrix, or a message that names the cause."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest
from helpers import prepared
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import RobustScaler, StandardScaler

from tracker import KtrackError
from tracker.core.options import Reading
from tracker.data.io.numbers import NumberReader

random = np.random.default_rng(0)
CLEAN = pd.DataFrame(
    {
        "city": random.choice(["Zürich", "São Paulo", "Paris, TX"], 40),
        "income": random.uniform(900, 2e6, 40).round(2),
        "visits": random.integers(0, 9, 40),
        "change": random.normal(size=40).round(2),
    }
)
NUMBERS = CLEAN.iloc[:, 1:].to_numpy()
CSV = CLEAN.to_csv(index=False)


def roles(data, **options):
    return {row.column: row.role for row in prepared(data, **options).roles}


def european(value):
    return f"{value:,.2f}".translate(str.maketrans(",.", ".,"))


VARIANTS = {
    "clean": CSV,
    "tabs": CLEAN.to_csv(index=False, sep="\t"),
    "pipes": CLEAN.to_csv(index=False, sep="|"),
    "decimal commas": CLEAN.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": CLEAN.to_csv(index=False, decimal=","),
    "dollars": CLEAN.assign(income=CLEAN.income.map("${:,.2f}".format)).to_csv(index=False),
    "euros": CLEAN.assign(income=CLEAN.income.map(european) + " €").to_csv(
        index=False, sep=";", decimal=","
    ),
    "percent": CLEAN.assign(change=CLEAN.change.map("{}%".format)).to_csv(index=False),
    "units in cells": CLEAN.assign(
        visits=CLEAN.visits.map("{} days".format), change=CLEAN.change.map("{}°C".format)
    ).to_csv(index=False),
    "a row of units": CSV.replace("\n", "\nname,EUR,count,points\n", 1),
    "a few units": CSV.replace("\n", "\n,EUR,,\n", 1),
    "all quoted": CLEAN.to_csv(index=False, quoting=1),
    "bom": CSV.encode("utf-8-sig"),
    "cp1252": CSV.encode("cp1252"),
    "utf-16": CLEAN.to_csv(index=False, sep="\t").encode("utf-16"),
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "title": "Customers, 2024\nExported today\n\n" + CSV,
    "padded title": "Customers,,,\nYear:,2024,,\n,,,\n" + CSV,
    "blank rows": CSV.replace("\n", "\n\n,,,\n   \n", 9),
    "trailing separators": CSV.replace("\n", ",,\n"),
    "separator after rows only": CSV.replace("\n", ",\n").replace(",\n", "\n", 1),
    "pandas index": CLEAN.to_csv(),
    "filtered pandas index": CLEAN.set_axis(np.arange(40)[::-1] * 3).to_csv(),
    "labelled before": CLEAN.assign(
        segment=[1, 2] * 20, distance=CLEAN.change.abs(), outlier=False
    ).to_csv(index=False),
    "R row names": CLEAN.set_axis(range(1, 41)).to_csv(index_label=False),
    "total rows": CSV
    + "Total,{:.0f},{:.0f},{:.1f}\n".format(*NUMBERS.sum(axis=0))
    + "Average,{:.0f},{:.1f},0\n".format(*NUMBERS.mean(axis=0)),
    "a total beside ratios": CSV + f"Total (all towns),{CLEAN.income.sum()},7.5,1.5\n",
    "footer": CSV
    + "\nSource: a survey, 2024\n* Provisional, or estimated, or both, or not, really\n",
    "padded footer": CSV + ",,,\nLast updated: 2024,,,\n:,not available,,\n",
    "footer in utf-16": (CSV + "Quelle: Städte\n").encode("utf-16"),
    "questions under the names": CSV.replace(
        "\n", '\nWhere?,How much?,How often?,How much?\n"{""id"":1}",a,b,c\n', 1
    ),
    "flags": CLEAN.assign(
        change=[f"{v} {['', 'p', 'be', 'd', '[r]'][i % 5]}" for i, v in enumerate(CLEAN.change)]
    ).to_csv(index=False, sep="\t"),
    "one day, two days": CLEAN.assign(
        visits=[f"{v} day{'s' * (v != 1)}" for v in CLEAN.visits]
    ).to_csv(index=False),
    "aligned, then a quoted name": "income  visits  change\tcity\n"
    + "".join(f'{b:<12}{c:<4}{d:<6}\t"{a}"\n' for a, b, c, d in CLEAN.to_numpy()),
    "one padded number": CLEAN.assign(
        visits=["0" + str(CLEAN.visits[0]), *CLEAN.visits[1:]]
    ).to_csv(index=False),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_gives_the_clean_result(variant):
    found = prepared(VARIANTS[variant])
    assert list(found.recipe.columns) == ["income", "visits", "change"]
    assert np.array_equal(found.matrix, NUMBERS)
    city = next(column for column in found.table.columns if column.name == "city")
    assert city.text.to_pylist() == CLEAN.city.tolist()


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.to_csv(index=False, header=False),
        CLEAN.to_csv(index=False, header=False).encode("utf-8-sig"),
        "A title\n\n" + CLEAN.to_csv(index=False, header=False, sep=";", decimal=","),
        pd.DataFrame(NUMBERS).to_csv(index=False),
        pd.DataFrame(NUMBERS, columns=[2010, 2015, 2020]).to_csv(index=False),
        pd.DataFrame(NUMBERS).to_csv(index=False, header=False, sep=" "),
        pd.DataFrame(NUMBERS).to_string(index=False, header=False, float_format="{:.2f}".format),
        CLEAN.iloc[:, 1:].to_string(float_format="{:.2f}".format).encode("utf-16"),
    ],
)
def test_no_row_is_lost_or_gained_without_worded_names(text):
    assert np.array_equal(prepared(text).matrix, NUMBERS)


def test_a_workbooks_row_of_units_is_passed_over():
    units = pd.DataFrame([["", "EUR", "count", "points"]], columns=CLEAN.columns)
    pd.concat([units, CLEAN]).to_excel("t.xlsx", index=False)
    assert np.array_equal(prepared(Path("t.xlsx")).matrix, NUMBERS)


def test_a_frames_categories_describe_even_if_they_are_numbers():
    assert roles(CLEAN.astype({"visits": "category"}))["visits"] == "describe"


@pytest.mark.parametrize(("column", "code"), [("income", -1), ("change", -200), ("visits", 999)])
def test_a_likely_code_for_missing_is_taken_for_a_gap(column, code):
    table = CLEAN.copy()
    table.loc[:4, column] = code
    found = prepared(table)
    (note,) = found.table.notes
    assert code not in found.matrix
    assert found.recipe.codes == {column: (code,)}
    assert f"'{column}'" in note
    assert prepared(CLEAN.assign(vote=[-1, 0, 1, 1] * 10)).table.notes == []


def test_a_text_feature_whose_values_never_repeat_is_refused():
    with pytest.raises(KtrackError, match="repeats"):
        prepared("c\na\nb\nc\nd\n", features=("c",))


@pytest.mark.parametrize("scale", ["standard", "robust"])
def test_rounding_is_not_scaled_up_into_a_feature(scale):
    matrix = prepared(CLEAN.assign(same=[0.3, 0.1 + 0.2] * 20), scale).matrix
    assert np.abs(matrix[:, -1]).max() < 1e-12


def test_mixed_units_are_not_numbers():
    assert roles(CLEAN.assign(weight=["2 kg", "300 g"] * 20))["weight"] == "describe"


def test_other_formats_and_frames():
    Path("x[1].csv.gz").write_bytes(gzip.compress(CSV.encode("cp1252")))
    CLEAN.sample(frac=1).sort_index().to_parquet("t.parquet", index=True)
    np.save("t.npy", NUMBERS)
    with pd.ExcelWriter("t.xlsx", "openpyxl") as book:
        pd.DataFrame(["Read me"]).to_excel(book, sheet_name="cover")
        CLEAN.to_excel(book, sheet_name="data", startrow=3, startcol=1, index=False)
        book.sheets["data"]["A1"] = "A title"
        (CLEAN.iloc[:, 1:] * 2).to_excel(book, sheet_name="summary", index=False)
    paths = map(Path, ["x[1].csv.gz", "t.parquet", "t.npy", "t.xlsx"])
    frames = CLEAN, pl.from_pandas(CLEAN), CLEAN.astype(object), CLEAN.astype({"city": "category"})
    frames += pl.from_pandas(CLEAN).lazy(), CLEAN.to_dict("list"), CLEAN.to_dict("records")
    frames += (
        CLEAN.assign(band=pd.cut(CLEAN.income, 3), month=pd.period_range("2020", periods=40)),
    )
    for data in (*paths, *frames, NUMBERS.astype(object), NUMBERS, np.asfortranarray(NUMBERS)):
        assert np.array_equal(prepared(data).matrix, NUMBERS), data
    assert np.array_equal(
        prepared(Path("t.xlsx"), reading={"sheet": "summary"}).matrix, NUMBERS * 2
    )
    with pytest.raises(KtrackError, match="Did you mean 'data'"):
        prepared(Path("t.xlsx"), reading={"sheet": "dta"})


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,5", "1.234,5", "1.234"], [1.5, 1234.5, 1234]),
        (["1.5", "1,234.5", "1,234", "12,34,567"], [1.5, 1234.5, 1234, 1234567]),
        (["1 234 567,5", "1\u00a0000", "1'250"], [1234567.5, 1000, 1250]),
        (["(12.50)", "−3", "4-", "-$5.25", "+1e3", ".5"], [-12.5, -3, -4, -5.25, 1000, 0.5]),
        (["$1,234", "$999"], [1234, 999]),
        (["€1.5M", "€900k", "€0", "-€2.25bn", "3 Mio. EUR"], [1.5e6, 9e5, 0, -2.25e9, 3e6]),
        (["900k", "1.5M", "12"], [9e5, 1.5e6, 12]),
        (["5 m", "7.5 m"], [5, 7.5]),
        (["7", ":", ": c", "..", "#DIV/0!", "inf", "-Inf", "2.5 p"], [7, *[np.nan] * 6, 2.5]),
        (["7", "NA", " ", "?", "n/a", "#N/A"], [7, *[np.nan] * 5]),
    ],
)
def test_spellings_of_numbers(cells, values):
    found = NumberReader(Reading(), ",").read("a", pa.chunked_array([cells]))
    np.testing.assert_array_equal(found.values, values)
    assert (found.bad.any(), found.fault) == (False, None)


@pytest.mark.parametrize(
    ("text", "message", "reading", "rows"),
    [
        (
            CSV + "Rome,12O5,1,1\n",
            r"'income'.*row 41.*missing='12O5'",
            {"missing": ("12O5",)},
            41,
        ),
        (
            CSV + "Rome,1\nRome,1,1,1\n",
            r"Line 42 .* 2 cells.*skip_bad_rows=True",
            {"skip_bad_rows": True},
            41,
        ),
        (CSV + "Rome,1,1,1,1\n" * 3, r"Line 42 .* 5 cells", {"skip_bad_rows": True}, 40),
        ('a,b\n"1,234",1\n"2,345",2\n', r"'a'.*'1,234'.*decimal=", {"decimal": ","}, 2),
        ("a\tb\n1.100\t1\n950\t2\n", r"'a'.*'1.100'.*decimal=", {"decimal": ","}, 2),
        ("a;b\n1.234;1\n2.345;2\n", r"'a'.*'1.234'.*decimal=", {"decimal": ","}, 2),
    ],
)
def test_doubt_is_an_error_that_an_option_settles(text, message, reading, rows):
    with pytest.raises(KtrackError, match=message):
        prepared(text)
    assert len(prepared(text, reading=reading).matrix) == rows


def test_another_column_settles_the_decimal_mark():
    assert prepared("a;b\n1.234;0,5\n2.345;2\n").matrix[0].tolist() == [1234, 0.5]
    assert prepared('a,b\n"1,234",0.5\n"2,345",2\n').matrix[0].tolist() == [1234, 0.5]
    assert prepared("weight\n1,5\n2,25\n3\n").matrix.ravel().tolist() == [1.5, 2.25, 3]


def test_what_comes_late_in_a_file_is_read_as_carefully():
    start = "a;b;town\n" + "7;0,5;Bern\n8;1,5;Bonn\n" * 60_000
    found = prepared((start + "1.600;2;Köln\n").encode("cp1252"))
    assert found.matrix[-1].tolist() == [1600, 2]
    assert found.table.columns[2].text[-1].as_py() == "Köln"
    assert prepared("a,b\n" + "1,2\n3,4\n" * 9_000 + "1.6,2\n").matrix[-1, 0] == 1.6


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("\n,,\n", "empty"),
        ("a,b\n", "no rows"),
        ("a,b\n" + "1,x\n2,y\n" * 250 + '3,"big\n' + "4,z\n" * 500, "quote on line 502"),
        ("a,b\nx,y\nz,w\n", "no column to cluster on"),
        ("a,b\n1,2\n", "only one row"),
        (bytes(range(256)) * 9, "not text"),
    ],
)
def test_unusable_files(content, message):
    with pytest.raises(KtrackError, match=message):
        prepared(content)


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.npy", "t.csv.gz"])
def test_damaged_files(name):
    Path(name).write_text(CSV)
    with pytest.raises(KtrackError, match=f"Cannot read {name}"):
        prepared(Path(name))


def test_roles():
    shuffled = random.permutation(10_000)[:40]
    table = pd.DataFrame(
        {
            "row": range(1, 41),
            "ID": shuffled,
            "CustomerID": shuffled % 30,
            "account number": shuffled + 5,
            "email": [f"user{i}@example.com" for i in range(40)],
            "salary": shuffled + 20_000,  # unique, but a measurement
            "age": range(18, 58),  # even consecutive
            "amount paid": shuffled,
            "number of visits": shuffled % 7,
            "zip": shuffled % 5 + 10_000,
            "branch": ["007", "012"] * 20,
            "joined": pd.date_range("2020-01-01", periods=40).strftime("%d/%m/%Y"),
            "member": [True, False] * 20,
            "plan": 3,
            "blank": None,
            "rare": [1.0, 2.0] + [None] * 38,
        }
    )
    expected = ["id"] * 5 + ["feature"] * 4 + ["describe"] * 4 + ["set aside"] * 2 + ["describe"]
    assert (
        list(roles(table).values()) == list(roles(table.to_csv(index=False)).values()) == expected
    )


def test_overrides_and_suggestions():
    assert list(roles(CLEAN, features=("Income",)).values()) == [
        "describe",
        "feature",
        "describe",
        "describe",
    ]
    found = roles(CLEAN, ignore=("city",), id=("visits",), truth="change")
    assert list(found.values()) == ["set aside", "feature", "id", "truth"]
    with pytest.raises(KtrackError, match=r"ignore: no column 'incme'\. Did you mean 'income'"):
        roles(CLEAN, ignore=("incme",))
    assert roles(CSV + "Rome,12O5,1,1\n", ignore=("income",))["income"] == "set aside"


def test_gaps_are_filled_and_counted_and_hollow_rows_left_out():
    text = CSV + "Rome,-200,1,1\nRome,-200.0,,1\nRome,,,\n"
    found = prepared(text, reading={"missing": ("-200",)})
    assert found.matrix[40, 1:].tolist() == [1, 1]
    assert CLEAN.income.min() < found.matrix[40, 0] < CLEAN.income.max()
    assert (len(found.matrix), found.roles[1].filled) == (41, 1)
    assert "lacking most of their features: 2" in found.table.notes[0]


@pytest.mark.parametrize(
    ("scale", "steps"),
    [
        ("none", []),
        ("standard", [StandardScaler()]),
        ("robust", [RobustScaler()]),
    ],
)
def test_preparation_equals_scikit_learns(scale, steps):
    holed = NUMBERS.copy()
    holed[::7, 0] = np.nan
    expected, present = make_pipeline(*steps, "passthrough").fit_transform(holed), ~np.isnan(holed)
    assert prepared(holed, scale).matrix[present] == pytest.approx(expected[present])


def test_rare_text_values_do_not_dominate():
    table = pd.DataFrame(
        {"plan": ["a"] * 150 + ["b"] * 146 + ["c"] * 3 + ["d"], "x": random.normal(size=300)}
    )
    found = prepared(table, "standard", features=("plan", "x"))
    assert [f.name for f in found.recipe.features] == ["plan=a", "plan=b", "plan=c", "x"]
    assert set(found.matrix[:, :3].ravel()) == {0, 1}


def test_log_is_a_logarithm_whatever_the_units():
    values = random.lognormal(size=(500, 1)) ** 2
    logged = prepared(values, "log").matrix
    assert prepared(values * 1e-9, "log").matrix == pytest.approx(logged)
    assert np.corrcoef(logged.ravel(), np.log(values).ravel())[0, 1] > 0.998


def test_features_come_in_the_order_named_even_with_commas():
    table = CLEAN.rename(columns={"income": "income, net"})
    found = prepared(table, features=("change", "income", "net"))
    assert list(found.recipe.columns) == ["change", "income, net"]


def test_names_that_only_resemble_ids_and_masks():
    table = pd.DataFrame(
        NUMBERS[:, [0, 2, 1, 1]], columns=["id_losses", "idée", "InvoiceNo", "order_date"]
    )
    table["order_date"] += 20240101
    assert list(roles(table).values()) == ["feature", "feature", "id", "describe"]
    masked = np.ma.masked_equal([[1, 5], [-999, 6], [3, 7]], -999)
    assert prepared(masked).matrix[:, 0].tolist() == [1, 2, 3]


def test_files_made_to_exhaust_memory_are_refused():
    with gzip.open("bomb.csv.gz", "wb") as file:
        file.writelines([b"1,2\n" * 1_000_000] * 30)
    with pytest.raises(KtrackError, match="unpacks"):
        prepared(Path("bomb.csv.gz"))
    text = pa.DictionaryArray.from_arrays(np.zeros(5_000, np.int32), ["x" * 200_000])
    pyarrow.parquet.write_table(pa.table({"a": np.arange(5_000), "text": text}), "bomb.parquet")
    with pytest.raises(KtrackError, match="unpacks"):
        prepared(Path("bomb.parquet"))
    with pytest.raises(KtrackError, match=r"line .* past the limit"):
        prepared("a,b\n1," + "2" * 5_000_000)
