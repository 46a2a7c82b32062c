"""Tables as survey tools, statistical offices and archives hand them out."""

import csv
import gzip
import json
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers import prepared

from tracker import KtrackError

random = np.random.default_rng(1)
NUMBERS = random.uniform(10, 90, (30, 4)).round(1)
TABLE = pd.DataFrame(NUMBERS, columns=list("abcd")).assign(wood=["oak", "red elm"] * 15)
ROWS = [[f"Shop {i}", *row] for i, row in enumerate(NUMBERS.tolist())]


def workbook(**sheets):
    book = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save("t.xlsx")
    return Path("t.xlsx")


def text(s):
    with Path("rows.csv").open("w", newline="") as file:
        csv.writer(file).writerows(s)
    return Path("rows.csv")


@pytest.mark.parametrize("save", [workbook, text])
@pytest.mark.parametrize(
    ("header", "names"),
    [
        (
            [["Shop", "Sales", None, "Staff", None], [None, 2021, 2022, 2021, 2022]],
            "Sales 2021,Sales 2022,Staff 2021,Staff 2022",
        ),
        (
            [[None, "Sales", "Sales", "Staff", "Staff"], ["Shop", 1, 2, 1, 2]],
            "Sales 1,Sales 2,Staff 1,Staff 2",
        ),
        (
            [
                ["Shop", "Rate", None, "Again?", "Why?"],
                [None, "Price", "Range", "Response", "Response"],
            ],
            "Rate Price,Rate Range,Again?,Why?",
        ),
        (
            [
                ["A title"],
                ["Shop", "2024", None, None, None],
                [None, "Men", None, "Women", None],
                [None, "18-34", "35+", "18-34", "35+"],
            ],
            "2024 Men 18-34,2024 Men 35+,2024 Women 18-34,2024 Women 35+",
        ),
        ([["Year:", "last"], ["Shop", "100m", "5k", "c", "d"]], "100m,5k,c,d"),
        ([["Shop", "a" + "\nand so on" * 400, "b", "c", "d"]], f"a{' and so on' * 400},b,c,d"),
    ],
    ids=range(6),
)
def test_headers(save, header, names):
    found = prepared(save(s=[*header, *ROWS, [], ["Source: invented"]]))
    assert list(found.recipe.columns) == names.split(",")
    assert found.table.columns[0].name == "Shop"
    assert np.array_equal(found.matrix, NUMBERS)
    assert not any("left out" in note for note in found.table.notes)


def test_the_data_sheet_is_found_and_two_are_named():
    data, items = (
        [["shop", *"abcd"], *ROWS],
        [["Item", "Value"], *([f"n{i}", i * 7] for i in range(40))],
    )
    found = prepared(workbook(Sheet1=items, Summary=data[:20], Sheet2=data))
    assert np.array_equal(found.matrix, NUMBERS)
    with pytest.raises(KtrackError, match=r"'North' \(31 rows\) and 'South' \(15 rows\)"):
        prepared(workbook(North=data, South=data[:15]))


def test_a_text_cell_rounds_nothing_and_errors_are_counted():
    rows = [[a * 1e-12, b] for a, b in NUMBERS[:, :2].tolist()]
    found = prepared(workbook(s=[["a", "b"], *rows, ["n.a.", 1], [1e-11, "#DIV/0!"]]))
    assert found.matrix[:30] == pytest.approx(np.array(rows), rel=1e-12, abs=0)
    assert "1 in 'b'" in found.table.notes[0]
    found = prepared(TABLE.to_csv(index=False) + "inf,#N/A,1,1,oak\n-inf,2,#VALUE!,1,oak\n")
    assert "2 in 'a', 1 in 'b', 1 in 'c'" in found.table.notes[0]


def test_formats():
    records = TABLE.to_dict("records")
    lines = TABLE.to_json(orient="records", lines=True)
    attributes = "".join(f"@attribute {name} numeric\n" for name in "abcd")
    body = TABLE.to_csv(index=False, header=False, quotechar="'", quoting=2)
    files = {
        "records.json": json.dumps(records, indent=1),
        "wrapped.json": json.dumps({"count": 30, "results": records}),
        "columns.json": TABLE.to_json(),
        "lines.json": lines,
        "x[1].jsonl": lines,
        "mixed.jsonl": lines.replace(f":{NUMBERS[5, 0]},", f':"{NUMBERS[5, 0]}",', 1),
        "nested.jsonl": "\n".join(json.dumps({"size": record}) for record in records),
        "t.arff": f"% Ü\n@relation r\n{attributes}@attribute wood string\n@data\n{body}",
        "t.csv": TABLE.to_csv(index=False),
    }
    for name, text in files.items():
        Path(name).write_text(text)
    TABLE.to_parquet("t.parquet")
    TABLE.to_excel("t.xlsx", index=False)
    for name in [*files, "t.parquet", "t.xlsx"]:
        Path(f"{name}.gz").write_bytes(gzip.compress(Path(name).read_bytes()))
        with zipfile.ZipFile(f"{name}.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("README.txt", "About this")
            archive.writestr(f"__MACOSX/._{name}", "junk")
            archive.write(name, f"folder/{name}")
        for ending in ("", ".gz", ".zip"):
            assert np.array_equal(prepared(Path(name + ending)).matrix, NUMBERS), name + ending


def test_a_zip_of_two_tables_names_both():
    with zipfile.ZipFile("t.zip", "w") as archive:
        archive.writestr("train.csv", TABLE.to_csv(index=False))
        archive.writestr("test.csv", TABLE[:9].to_csv(index=False))
    with pytest.raises(KtrackError, match=r"'train\.csv', 'test\.csv'"):
        prepared(Path("t.zip"))
    assert len(prepared(Path("t.zip"), sheet="test.csv").matrix) == 9


@pytest.mark.parametrize("name", ["t.json", "t.jsonl", "t.arff", "t.zip"])
def test_damaged_files(name):
    Path(name).write_text('{"a": 1}\n{"a": ')
    with pytest.raises(KtrackError, match=f"Cannot read {name}"):
        prepared(Path(name))


def test_sep_settles_the_separator():
    assert np.array_equal(prepared(TABLE.to_csv(index=False, sep="^"), sep="^").matrix, NUMBERS)
    with pytest.raises(KtrackError, match="one character"):
        prepared("a", sep="::")


def test_missing_matches_single_precision():
    table = TABLE.astype({"a": np.float32})
    table.loc[0, "a"] = -999.9
    assert prepared(table, missing="-999.9").roles[0].filled == 1


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["€5.50"] * 15 + ["$6.25"] * 15, r"'a' mixes \$ and €"),
        ([f"{i}.5" for i in range(15)] + [f"{i},25" for i in range(15)], "'a' changes its decimal"),
        ([f"{i} kg" for i in range(29)] + ["150 lb"], "'a' holds numbers.*150 lb"),
    ],
)
def test_a_column_keeps_one_notation(cells, message):
    with pytest.raises(KtrackError, match=message):
        prepared(TABLE.assign(a=cells).to_csv(index=False))


def test_a_cut_off_last_line_is_no_footer():
    with pytest.raises(KtrackError, match="Line 32"):
        prepared(TABLE.to_csv(index=False) + "12.5,1")
