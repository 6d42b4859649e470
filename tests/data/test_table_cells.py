import io
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from gausszoo.data.output import write_csv
from gausszoo.data.table import Table, read_table
from gausszoo.errors import InputError

quick = settings(derandomize=True, max_examples=50, deadline=None, database=None)
floats = st.floats(allow_nan=False, allow_infinity=False)
times = st.datetimes(datetime(1000, 1, 1))


def column(*cells):
    return Table.from_frame(pd.DataFrame({"y": cells})).column("y")


def written(frame):
    stream = io.StringIO()
    write_csv(frame, stream)
    return stream.getvalue()


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("cells") / "data.csv"


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("−1,5e−3", -0.0015),
        ("1.5D+02", 150),
        ("1'234.5", 1234.5),
        ("1\u202f234,5", 1234.5),
        ("1.234.567", 1234567),
        ("12,34,567", 1234567),
        ("0,123", 0.123),
        ("TRUE", 1),
    ],
)
def test_number_spellings(cell, value):
    assert_array_equal(column(cell, "N/A", "-"), [value, np.nan, np.nan])


@pytest.mark.parametrize(
    "cells",
    [
        ("1", "1_0"),
        ("1", "12%"),
        ("1", "<0.5"),
        ("1", "1 2"),
        ("1.5", "2,5", "3.5"),
        ("2,5", "1.234", "5.678"),
        ("2024-01-01", "2024-02-30"),
        ("13/01/2024", "01/13/2024"),
        ("2024-01-01 10:00", "2024-01-01 11:00Z"),
        ("2024-01-01 10:00 UTC", "2024-01-01 11:00 IST"),
        ("1 Mar 1958", "29 Mar 58"),
        ("Jan 2024", "Feb-24"),
    ],
)
def test_doubtful_cells_are_refused(cells):
    with pytest.raises(InputError, match=f"row 2, column 'y': '{cells[1]}'"):
        column(*cells)


@pytest.mark.parametrize(
    ("cell", "iso"),
    [
        ("31.01.2024", "2024-01-31"),
        ("1/15/24 1:05 PM", "2024-01-15T13:05"),
        ("2024/1/2 12:00 am", "2024-01-02"),
        ("Tuesday, January 2nd, 2024", "2024-01-02"),
        ("02-Jan-24", "2024-01-02"),
        ("Sept 2024", "2024-09-01"),
        ("2024-03", "2024-03-01"),
        ("03/2024", "2024-03-01"),
        ("2024-Q2", "2024-04-01"),
        ("2024-W02", "2024-01-08"),
        ("2024-01-02T03:04:05.25+05:30", "2024-01-01T21:34:05.25"),
        ("Tue, 02 Jan 2024 03:04:05 -0800", "2024-01-02T11:04:05"),
        ("Tue Jan  2 03:04:05 CET 2024", "2024-01-02T02:04:05"),
    ],
)
def test_date_spellings(cell, iso):
    assert_array_equal(column(cell, ""), np.array([iso, "NaT"], "datetime64[us]"), strict=True)


def test_written_cells():
    days = pd.to_datetime(["2024-01-02", None])
    frame = pd.DataFrame({"=y": [-0.1, np.nan], "day": days, "why": ["@home", "-1.5"], "n": [-1, 2]})
    assert written(frame) == "'=y,day,why,n\n-0.1,2024-01-02,'@home,-1\n,,-1.5,2\n"


def test_guarded_text_reads_back(path):
    frame = pd.DataFrame({"-log p": [1.5, 2.5], "why": ["=1+1", "a\r=b"]})
    path.write_text(written(frame), encoding="utf-8")
    table = read_table(path)
    assert_array_equal(table.column("-log p"), [1.5, 2.5])
    assert table.frame()["why"].tolist() == ["=1+1", "a\n=b"]


@quick
@given(st.lists(st.tuples(times, st.none() | floats), min_size=1, max_size=8))
def test_written_tables_read_back_exactly(path, rows):
    t, y = zip(*rows, strict=True)
    t, y = np.array(t, "datetime64[us]"), np.array(y, float)
    path.write_text(written(pd.DataFrame({"t": t, "y": y})), encoding="utf-8")
    table = read_table(path)
    assert_array_equal(table.column("t"), t)
    assert_array_equal(table.column("y"), y)


@quick
@given(st.lists(floats, min_size=1, max_size=8), st.sampled_from(";\t| "), st.sampled_from(["", ","]))
def test_decimal_commas_read_back_exactly(path, y, separator, grouping):
    cells = [format(value, grouping).translate(str.maketrans(".,", ",.")) for value in y]
    path.write_text(f"t{separator}y\n" + "".join(f"0,5{separator}{cell}\n" for cell in cells))
    assert_array_equal(read_table(path).column("y"), y)


@quick
@given(st.lists(times, min_size=1, max_size=4), st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y"]))
def test_dates_are_right_or_ambiguous(days, spelling):
    try:
        values = column(*(day.strftime(spelling) for day in days))
    except InputError as error:
        assert "ambiguous" in str(error)
        assert all(day.day <= 12 for day in days)
    else:
        assert_array_equal(values, np.array(days, "datetime64[D]"))
