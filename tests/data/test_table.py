import gzip
from datetime import date, datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from gausszoo.data import formats
from gausszoo.data.table import Table, read_table
from gausszoo.errors import InputError

CLEAN = "t,y\n1,0.5\n2,-1.25\n3,1200.5\n4,7\n"
BODY = CLEAN.removeprefix("t,y\n")
Y = [0.5, -1.25, 1200.5, 7]
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "data.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return read


@pytest.fixture
def workbook(tmp_path):
    def workbook(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "data.xlsx")
        return tmp_path / "data.xlsx"

    return workbook


SAME = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": CLEAN.replace(",", "    ").replace("\n", " \n  "),
    "spaces and decimal commas": SEMICOLONS.replace(";", " "),
    "numpy": "# " + CLEAN.replace(",", " "),
    "commented header": "# made on Monday\n#" + CLEAN,
    "semicolons": SEMICOLONS,
    "sep line": "sep=;\n" + SEMICOLONS,
    "title with commas": "Oslo, Norway, 2024\n" + SEMICOLONS,
    "padded title": "Survey,\n,\n" + CLEAN,
    "metadata": "Station,Oslo\nLatitude,59.9\nExported,2024-01-31\n\n" + CLEAN,
    "metadata touching": "Station,Oslo\n" + CLEAN,
    "comments": "# a, b; c\n" * 500 + CLEAN.replace("\n3", "\n#9,9\n3"),
    "empty rows and columns": "\n" + "".join(f",{line.replace(',', ',,')},\n,,,,\n" for line in CLEAN.split()),
    "trailing separators": "t,y\n" + BODY.replace("\n", ",\n"),
    "spaces and case": " T , Y \n" + BODY.replace(",", ", "),
    "minus and thousands": CLEAN.replace("-", "−").replace("1200.5", '"1,200.5"'),
    "units": "t,y\ns,m/s\n" + BODY,
    "bracketed units": "t,y\n,[furlong]\n" + BODY,
    "no units": "t,y\n,-\n" + BODY,
    "total and remark": CLEAN + "Total,1206.75\n\nSource: a survey\n",
    "bare total": CLEAN + ",1206.75\n",
    "repeated header": CLEAN.replace("\n3", "\nt,y\n3"),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_layouts_give_the_clean_values(read, content):
    table = read(content)
    assert len(table.names) == 2
    assert_array_equal(table.column("t"), [1, 2, 3, 4])
    assert_array_equal(table.column("y"), Y)


@pytest.mark.parametrize(
    "content",
    [
        "y\n0,5\n-1,25\n1200,5\n7\n",
        "y\n0,5\n-1,25\n1.200,5\n7,0\n",
        "My field notes\ny\n0.5\n  \n-1.25\n1 200.5\n7",
        "Survey, 2024\n\ny\n0,5\n-1,25\n1200,5\n7,0\n",
    ],
)
def test_one_column(read, content):
    assert_array_equal(read(content).column("y"), Y)


def test_separators_inside_values(read):
    assert_array_equal(read("Title\nt,y\n1,2\n3,4\n").column("y"), [2, 4])
    times = read("time stamp\n2024-01-02 10:30\n").column("time stamp")
    assert times.tolist() == [datetime(2024, 1, 2, 10, 30)]


def test_notes_and_lines_point_into_the_file(read):
    table = read('Survey\n\nt,y,why\ns,m,\n1,2,"two\nlines"\n# off\n\n3,4,\nTotal,6,\n')
    assert [table.where(0), table.where(1), table.source] == ["line 5", "line 9", "data.csv"]
    assert table.notes == [
        "skipped text above the header: line 1",
        "skipped units: line 4",
        "skipped comments: line 7",
        "skipped empty rows: line 8",
        "skipped totals or remarks under the data: line 10",
    ]


@pytest.mark.parametrize(
    ("content", "y"),
    [
        ("id,y\n#1,1\n#2,2\n#3,3\n", [1, 2, 3]),
        ("y,t\n#N/A,1\n2,2\n3,3\n", [np.nan, 2, 3]),
        ("state,y\nND,1\nSC,2\nSD,3\n", [1, 2, 3]),
        ("part,y\ntotal,1\nleaf,2\ntotal,3\n", [1, 2, 3]),
        ("site,y\nOslo,1\nBern,2\nNew York,\n", [1, 2, np.nan]),
        ('y\n""\n2\nNA\n', [np.nan, 2, np.nan]),
        ("y\n-\n2\n-\n", [np.nan, 2, np.nan]),
        ("y,400,410\n1,5,6\n2,7,8\n", [1, 2]),
        (",y\n0,1\n1,2\n", [1, 2]),
        ("y,tags\n1,a;b\n2,c;d\n", [1, 2]),
        ("t,y\n1,2\n", [2]),
        ("t,,y\n1,5,2\n2,6,3\n", [2, 3]),
    ],
)
def test_rows_that_resemble_clutter_are_kept(read, content, y):
    table = read(content)
    assert_array_equal(table.column("y"), y)
    assert table.notes == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("t,y\n", "no rows of data"),
        (BODY, "line 1: no header row"),
        ("1.5\n2.5\n", "no header row"),
        ("y,y\n1,2\n", "duplicate column name 'y'"),
        (CLEAN + "5,6,7\n", "line 6: the header on line 1 has 2 cells and this row has 3"),
        ("t,y\n1,2,5\n2,3,5\n", "line 2: .* this row has 3"),
        (CLEAN + "5\n", "line 6: .* this row has 1"),
        ('y,why\n1,"oops\n2,b\n3,c\n', "line 2: a quote is not closed"),
        ("y,°C\n1,2\n".encode("cp1252"), "save it as UTF-8"),
        (CLEAN.encode("utf-16-le"), "save it as UTF-8"),
        (gzip.compress(CLEAN.encode())[:-9], "damaged"),
        (b"PK\x03\x04 cut short", "not a readable workbook"),
        ("y\n#DIV/0!\n2\n3\n", "line 2, column 'y': '#DIV/0!' is not a number"),
        ("y\n1\n2\nabout 3\n", "line 4, column 'y'"),
        ("site,y\nA,\nB,bdl\nC,1\nD,2\n", "line 3, column 'y'"),
        ("site,y,z\nA,bdl,lost\nB,1,2\nC,2,3\n", "line 2, column 'y'"),
        (CLEAN + "5,1e999\n", "line 6, column 'y': '1e999' is infinite"),
        ("t;y\n1;1,234\n2;5,678\n", "line 2, column 'y': '1,234' .* --decimal"),
        ("t\ty\n1\t1.234\n", "--decimal"),
        ('t,y\n1,"1,234"\n', "--decimal"),
        ("y\n01/02/2024\n01/03/2024\n", "line 2, column 'y': '01/02/2024' .* --dates dmy or --dates mdy"),
    ],
)
def test_refusals_name_the_cause(read, content, message):
    with pytest.raises(InputError, match=message) as caught:
        read(content).column("y")
    assert "\n" not in str(caught.value)


def test_paths_and_options_are_checked(tmp_path, read):
    with pytest.raises(InputError, match="is a folder"):
        read_table(tmp_path)
    with pytest.raises(InputError, match=r"cannot read .*absent"):
        read_table(tmp_path / "absent.csv")
    for options in ({"sheet": "a"}, {"decimal": ";"}, {"dates": "ydm"}):
        with pytest.raises(InputError, match=r"sheet|decimal|date order"):
            read(CLEAN, **options)


def test_size_limit_counts_decompressed_bytes(read, monkeypatch):
    monkeypatch.setattr(formats, "SIZE_LIMIT", 1000)
    for content in (CLEAN + BODY * 100, gzip.compress((CLEAN + BODY * 100).encode())):
        with pytest.raises(InputError, match="over the limit"):
            read(content)


@pytest.mark.parametrize(
    ("content", "options", "value"),
    [
        ("t,y\n1,1.234\n", {}, 1.234),
        ("t;y\n0,5;1,234\n", {}, 1.234),
        ("t;y\n0,5;1.234\n", {}, 1234),
        ('t,y\n0.5,"1,234"\n', {}, 1234),
        ("t;y\n1;1,234\n", {"decimal": ","}, 1.234),
        ("t;y\n1;1,234\n", {"decimal": "."}, 1234),
    ],
)
def test_decimal_mark_comes_from_the_file_or_the_option(read, content, options, value):
    assert read(content, **options).column("y")[0] == value


def test_columns_are_parsed_only_when_used(read):
    table = read("n,dirty,day,site,gap\n20240101,1,01/02/2024,Na,\n1871,2,01/03/2024,NA,\n3,x,,b,\n")
    assert [table.kind(name) for name in table.names] == ["number", "number", "date", "text", "empty"]
    assert_array_equal(table.column("n"), [20240101, 1871, 3])
    assert table.cells()["day"].tolist() == ["01/02/2024", "01/03/2024", ""]


def test_frame_is_typed(read):
    frame = read("n,y,day,site\n1,1,01/02/2024,Na\n2,,01/03/2024,NA\n3,2,,K\n", dates="dmy").frame()
    assert frame.dtypes.astype(str).tolist()[:3] == ["int64", "float64", "datetime64[us]"]
    assert frame["day"][1] == pd.Timestamp("2024-03-01")
    assert frame["site"][0] == "Na"
    assert pd.isna(frame["site"][1])


def test_find(read):
    table = read("T,t,Cafe\u0301\n1,2,3\n")
    assert [table.find("t"), table.find(" CAFÉ ")] == ["t", "Cafe\u0301"]
    assert not table.has("T ")
    with pytest.raises(InputError, match="could be 'T' or 't'"):
        table.find("T ")
    with pytest.raises(InputError, match="unknown column 'z'"):
        table.column("z")


def test_workbook_with_data_on_a_later_sheet(workbook):
    rows = [[], ["Survey"], [None, "day", "y"], [None, date(2024, 1, 2), 1.234]]
    rows += [[None, datetime(2024, 1, 3, 12, 30), 2], [None, "Total", 3.234]]
    path = workbook(About=[["Read me"], ["Version", 2]], Data=rows)
    for decimal in (None, ","):
        table = read_table(path, decimal=decimal)
        assert_array_equal(table.column("y"), [1.234, 2])
    assert table.column("day").tolist() == [datetime(2024, 1, 2), datetime(2024, 1, 3, 12, 30)]
    assert (table.where(0), table.notes[0]) == ("row 4", "read sheet 'Data'")


def test_several_sheets_need_a_choice(workbook):
    path = workbook(a=[["y"], [1], [2]], b=[["y"], [3], [4]])
    assert_array_equal(read_table(path, sheet="b").column("y"), [3, 4])
    with pytest.raises(InputError, match=r"'a', 'b'.*--sheet"):
        read_table(path)
    with pytest.raises(InputError, match="unknown sheet 'c'"):
        read_table(path, sheet="c")


@pytest.mark.parametrize(
    ("series", "expected"),
    [
        (pd.Series([0.1 + 0.2, None]), [0.1 + 0.2, np.nan]),
        (pd.Series([1, None], dtype="Int64"), [1, np.nan]),
        (pd.Series([True, None], dtype="boolean"), [1, np.nan]),
        (pd.Series([True, None], dtype=object), [1, np.nan]),
        (pd.Series([1.234, None], dtype="category"), [1.234, np.nan]),
        (pd.Series(["1,5", pd.NA], dtype="string"), [1.5, np.nan]),
        (pd.Series([1.234, "n/a"]), [1.234, np.nan]),
        (pd.Series([date(1600, 1, 2), None]), ["1600-01-02", "NaT"]),
        (pd.Series(pd.PeriodIndex(["2024-03", None], freq="M")), ["2024-03-01", "NaT"]),
        (pd.Series(pd.to_datetime(["2024-01-01T01:00+01:00", None])), ["2024-01-01", "NaT"]),
    ],
)
def test_frame_dtypes(series, expected):
    values = Table.from_frame(pd.DataFrame({0: series.set_axis([7, 7])})).column("0")
    assert_array_equal(values, np.array(expected, "datetime64[us]" if "NaT" in expected else float), strict=True)


def test_frame_errors_count_rows_from_one():
    with pytest.raises(InputError, match="the table, row 2, column 'y': 'inf' is infinite"):
        Table.from_frame(pd.DataFrame({"y": [1, np.inf]})).column("y")
    with pytest.raises(InputError, match="duplicate column name '1'"):
        Table.from_frame(pd.DataFrame([[1, 2]], columns=[1, "1"]))
