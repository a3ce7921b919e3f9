"""Own metadata: reading tables, and what conditions match."""

import io
from datetime import date, datetime

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from indexer.errors import BadInput, TooLarge
from indexer.store.fact_columns import FactColumns, fact_arrays
from indexer.store.filters import Facts, Filter
from indexer.store.metadata import Entry, summarise
from indexer.store.terms import terms_of
from search_api.retrieval.where import check_fields, parse_where, term_ranges
from search_api.values.metadata_table import parse_metadata
from search_api.values.tables import as_text

CLEAN = "path,channel,episode,share,aired\na/x.mp4,Süd,007,1.5,2024-03-15\nb.mp4,ITV,012,20,2023-01-02\n"
MEANT = [
    {"channel": "Süd", "episode": "007", "share": 1.5, "aired": "2024-03-15"},
    {"channel": "ITV", "episode": "012", "share": 20, "aired": "2023-01-02"},
]


def fields(data):
    table = parse_metadata(as_text(data if isinstance(data, bytes) else data.encode(), "t"), "t")
    assert not table.notes
    return [entry.changes for entry in table.entries]


@pytest.mark.parametrize(
    "data",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        "sep=;\n" + CLEAN.replace(",", ";").replace("1.5", "1,5"),
        "Path\nDeliveries, March\n,,,,\n" + CLEAN.replace("\nb.", "\n,,,,\n\nb."),
        CLEAN.replace("path", "File Name").replace(",", " , "),
        CLEAN.replace("2024-03-15", "15/03/2024").replace("2023-01-02", "02/01/2023"),
        CLEAN.replace("2024-03-15", "3/15/2024").replace("2023-01-02", "1/2/2023"),
        CLEAN.replace("2024-03-15", "15 Mar 2024").replace("2023-01-02", "02.01.2023"),
    ],
)
def test_tables_as_people_save_them(data):
    assert fields(data) == MEANT


def test_a_workbook():
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Deliveries"])
    book.active.append(["path", "channel", "episode", "share", "aired"])
    book.active.append(["a/x.mp4", "Süd", "007", 1.5, datetime(2024, 3, 15)])
    book.active.append(["b.mp4", "ITV", "012", 20, date(2023, 1, 2)])
    book.save(file)
    assert fields(file.getvalue()) == MEANT
    with pytest.raises(BadInput, match=r"no readable \.xlsx"):
        fields(file.getvalue()[:-50])


@pytest.mark.parametrize(
    ("cells", "meant", "note"),
    [
        (["1,234", "2,5"], [1.234, 2.5], ""),
        (["1,234", "2.5"], [1234, 2.5], ""),
        (["1.234,5", "1.000"], [1234.5, 1000], ""),
        (["−3", "n/a", ""], [-3, "n/a", None], ""),
        (["555 123 456"], ["555 123 456"], ""),
        (["1 500 000", "950"], [1500000, 950], ""),
        (["1.1", "1.10"], ["1.1", "1.10"], ""),
        (["12345678901234567890", "+44"], ["12345678901234567890", "+44"], ""),
        (["1,234", "5"], ["1,234", "5"], "line 2: v is '1,234', which could be 1234 or 1.234"),
        (["01/02/2024"], ["01/02/2024"], "could be 2024-02-01 or 2024-01-02"),
        (["1", "2", "about 3"], ["1", "2", "about 3"], "line 4: v is 'about 3', which is no number"),
    ],
)
def test_a_column_is_converted_only_where_one_reading_is_left(cells, meant, note):
    table = parse_metadata("path;v\n" + "".join(f"{row}.jpg;{cell}\n" for row, cell in enumerate(cells)), "t")
    assert repr([entry.changes["v"] for entry in table.entries]) == repr(meant)
    assert [note in own for own in table.notes] == [True] * bool(note)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,channel\na,b\n", "no header with a column `path`"),
        ("path,Year,year\na,1,2\n", "name the same field"),
        ("path,a=b\na,1\n", "rename 'a=b'"),
        ("path,v\na,1\nb,1\na,2\n", "line 4: a has other values at t, line 2"),
        ("path,v\na," + "x" * 2001, "line 2: a value has at most 2,000"),
        ("path," + ",".join(f"f{number}" for number in range(101)), "at most 100 fields"),
    ],
)
def test_bad_tables(text, message):
    with pytest.raises(BadInput, match=message):
        fields(text)


@pytest.mark.parametrize("value", [[1], {}, float("nan"), float("inf"), 10**400, "\udc80"])
def test_bad_values(value):
    with pytest.raises(BadInput, match=r"a\.jpg: .*'v'"):
        Entry("a.jpg", {"v": value})


def matching(values, where):
    """The values that pass, on which the plain rule and the columns must agree."""
    files = [Facts("s", "p", "photo", 0, number, terms_of({"v": own, "w": 7})) for number, own in enumerate(values)]
    columns, asked = FactColumns(fact_arrays(files)), Filter(metadata=term_ranges(where))
    assert columns.admitted(asked).tolist() == list(map(asked.admits, files))
    assert [columns.facts(number) for number in range(len(files))] == files
    return [value for value, facts in zip(values, files, strict=True) if asked.admits(facts)]


VALUES = [7, "7", "007", 7.5, -1, True, "Süd", "a..b", "2024-03-01", "2024-03-01T18:30:00", "2024-03-02"]


@pytest.mark.parametrize(
    ("conditions", "found"),
    [
        (["v=7"], [7, "7"]),
        (["v=007"], ["007"]),
        (["v=7.50", "V = SU\u0308D"], [7.5, "Süd"]),
        (["v=TRUE", "v=a..b"], [True, "a..b"]),
        (["v=-1..7"], [7, "7", "007", -1]),
        (["v>-1", "v<7.5"], [7, "7", "007"]),
        (["v=2024-03-01"], ["2024-03-01", "2024-03-01T18:30:00"]),
        (["v<=2024-03-01"], ["2024-03-01", "2024-03-01T18:30:00"]),
        (["v>2024-03-01"], ["2024-03-02"]),
        (["v=2024-03-01T19:30+01:00"], ["2024-03-01T18:30:00"]),
        (["v=7", "w=8"], []),
    ],
)
def test_what_conditions_match(conditions, found):
    assert matching(VALUES, parse_where(conditions)) == found


def test_conditions_in_python_s_own_types():
    assert matching(VALUES, {"v": np.array([7.0, -1])}) == [7, "7", -1]
    assert matching(VALUES, {"v": [np.int64(-1), {"gt": date(2024, 3, 1)}]}) == [-1, "2024-03-02"]


NUMBERS = st.floats(-1e15, 1e15) | st.integers(-5, 5)


@given(st.lists(NUMBERS, min_size=1), NUMBERS, NUMBERS)
def test_ranges_of_terms_are_ranges_of_numbers(values, one, other):
    low, high = sorted((one, other))
    assert matching(values, {"v": {"gte": low, "lte": high}}) == [own for own in values if low <= own <= high]
    assert matching(values, {"v": [{"lt": low}, {"gt": high}]}) == [own for own in values if not low <= own <= high]
    assert matching(values, {"v": low}) == [own for own in values if own == low]


@pytest.mark.parametrize(
    ("conditions", "message"),
    [
        (["channel"], "is written FIELD=VALUE"),
        (["channel!=ITV"], "is written FIELD=VALUE"),
        (["chanel=ITV"], "no file has a field named 'chanel'; the collection has: aired, channel, episode, share"),
        (["channel>3"], "'channel' holds no numbers"),
        (["aired>=2024"], "'aired' holds no numbers, but values such as '2023-01-02'"),
        (["share>much"], "takes numbers"),
        (["share=5..1"], "ends before it starts"),
        (["share=5..2024-01-01"], "a number at one end"),
    ],
)
def test_bad_conditions(conditions, message):
    with pytest.raises(BadInput, match=message):
        check_fields(parse_where(conditions), summarise(MEANT))


@pytest.mark.parametrize("wanted", [list(range(10_001)), [{"gte": number} for number in range(19)]])
def test_too_many_conditions(wanted):
    with pytest.raises(TooLarge):
        term_ranges({"v": wanted})
