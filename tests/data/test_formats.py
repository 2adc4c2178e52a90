import datetime
import gzip
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
import xlwt
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.data import limits
from bench.errors import InputError
from bench.suite.document import read_document
from support.clinic_table import (
    assert_table_matches_frame,
    load_table,
    make_mixed_type_frame,
    make_noise_frame,
)

FRAME = make_mixed_type_frame()
CSV = FRAME.to_csv(index=False, lineterminator="\n")
LINES = CSV.splitlines()


def to_csv_text(frame=FRAME, **csv_options):
    return frame.to_csv(**{"index": False, "lineterminator": "\n", **csv_options})


@pytest.fixture
def file_writer(tmp_path):
    def write_file(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file


CSV_VARIANTS = {
    "plain": CSV,
    "semicolons": to_csv_text(sep=";"),
    "tabs": to_csv_text(sep="\t"),
    "pipes": to_csv_text(sep="|"),
    "spaces": to_csv_text(sep=" ", na_rep="?"),
    "decimal comma": to_csv_text(sep=";", decimal=","),
    "quoted decimal comma": to_csv_text(decimal=","),
    "everything quoted": to_csv_text(quoting=1),
    "Excel's separator line": "sep=;\n" + to_csv_text(sep=";"),
    "byte-order mark": CSV.encode("utf-8-sig"),
    "UTF-16": to_csv_text(sep="\t").encode("utf-16"),
    "Windows-1252": CSV.encode("cp1252"),
    "CRLF": CSV.replace("\n", "\r\n"),
    "CR": CSV.replace("\n", "\r"),
    "no last line end": CSV.rstrip(),
    "title": "Renal clinic, spring audit\n\n" + CSV,
    "padded title": "Audit,,,,,,\nPrinted,2024-03-01,,,,,\n,,,,,,\n" + CSV,
    "trailing separators": CSV.replace("\n", ",\n"),
    "trailing separators below the header": LINES[0] + "\n" + ",\n".join(LINES[1:]) + ",\n",
    "stray spaces and tabs": to_csv_text(sep=";").replace(";", " ;\t").replace("\n", "\t\n"),
    "upper case": CSV.upper(),
    "mixed case": "\n".join(line.upper() if n % 3 else line for n, line in enumerate(LINES)),
    "question marks": to_csv_text(na_rep="?"),
    "spreadsheet errors": to_csv_text(na_rep="#DIV/0!"),
    "R's NA": to_csv_text(na_rep="NA"),
    "a database's NULL": to_csv_text(na_rep="NULL"),
    **{
        spelling: to_csv_text(date_format=spelling)
        for spelling in (
            *("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%b-%y", "%B %d, %Y", "%d%b%Y", "%Y/%m/%d"),
            *("%Y%m%d", "%m/%d/%y", "%Y-%m-%dT%H:%M:%SZ", "%m/%d/%Y %I:%M %p"),
        )
    },
}


@pytest.mark.parametrize("variant", CSV_VARIANTS)
def test_read_csv_every_variant_gives_same_table(variant, file_writer):
    assert_table_matches_frame(load_table(file_writer(CSV_VARIANTS[variant])), FRAME)


@pytest.mark.parametrize(
    ("line", "expected_reason"),
    [(",,,,,,", "with nothing in it"), (LINES[0], "repeating the header")],
)
def test_read_csv_non_data_line_is_excluded_and_keeps_row_index(line, expected_reason, file_writer):
    path = file_writer("\n\n".join(LINES[:9]) + f"\n{line}\n" + "\n".join(LINES[9:]))
    table = load_table(path)
    assert_table_matches_frame(table, FRAME, [*range(8), *range(9, 61)])
    assert table.exclusions == (f"1 row {expected_reason}",)
    assert list(pd.read_csv(path)["age"].iloc[table.source_row_indices].astype(float)) == list(
        FRAME["age"]
    )


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    seed=st.integers(0, 10_000),
    separator=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    gap=st.sampled_from(["", "?", "#N/A", "NA"]),
    dates=st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d %B %Y"]),
    title=st.sampled_from(["", "Ward 7 export"]),
)
def test_read_csv_random_dialect_round_trips(
    tmp_path_factory, seed, separator, decimal, encoding, ending, gap, dates, title
):
    frame = make_mixed_type_frame(seed=seed)
    text = to_csv_text(
        frame, sep=separator, decimal=decimal, lineterminator=ending, na_rep=gap, date_format=dates
    )
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_bytes((title + ending + text).encode(encoding))
    assert_table_matches_frame(load_table(path), frame)


def write_xls(path):
    workbook = xlwt.Workbook()
    sheet = workbook.add_sheet("data")
    date_style = xlwt.easyxf(num_format_str="YYYY-MM-DD")
    for row_index, cells in enumerate([FRAME.columns, *FRAME.astype(object).to_numpy()]):
        for column_index, cell in enumerate(cells):
            if not pd.isna(cell):
                sheet.write(
                    row_index, column_index, cell, *[date_style] * isinstance(cell, pd.Timestamp)
                )
    workbook.save(path)


def write_zip(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("export/table.csv", CSV)
        archive.writestr("__MACOSX/._table.csv", "")


WRITERS = {
    "t.csv.gz": lambda path: FRAME.to_csv(path, index=False),
    "t.csv.xz": lambda path: FRAME.to_csv(path, index=False),
    "t.zip": write_zip,
    "t.xlsx": lambda path: FRAME.to_excel(path, index=False, startrow=2, startcol=1),
    "t.xls": write_xls,
    "text.xls": lambda path: FRAME.to_csv(path, index=False, sep="\t"),
    "t.parquet": FRAME.to_parquet,
    "t.sav": lambda path: pyreadstat.write_sav(FRAME, path),
    "t.dta": lambda path: pyreadstat.write_dta(FRAME, path),
    "t.zsav": lambda path: pyreadstat.write_sav(FRAME, path, compress=True),
    "t.xpt": lambda path: pyreadstat.write_xport(FRAME, path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_read_every_format_gives_same_table(name, tmp_path):
    WRITERS[name](tmp_path / name)
    assert_table_matches_frame(load_table(tmp_path / name), FRAME)


@pytest.mark.parametrize("name", ["t.csv.gz", "t.zip", "t.xlsx", "t.parquet", "t.sav", "t.dta"])
def test_read_truncated_file_raises_with_file_name(name, tmp_path):
    path = tmp_path / name
    WRITERS[name](path)
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match=name):
        load_table(path)


def test_read_dataframe_leaves_input_unchanged():
    frame = FRAME.astype({"creatinine": "float32", "site": "category"}).set_axis(range(60, 0, -1))
    original_frame = frame.copy()
    assert_table_matches_frame(load_table(frame), FRAME)
    pd.testing.assert_frame_equal(frame, original_frame)


def test_read_long_float_column_keeps_values_and_missing(file_writer):
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(size=50_000), "outcome": "no"})
    frame.loc[::7, "outcome"] = "yes"
    frame.loc[::11, "x"] = np.nan
    assert_table_matches_frame(load_table(frame), frame)
    assert_table_matches_frame(load_table(file_writer(to_csv_text(frame))), frame)


@pytest.mark.parametrize(
    ("line", "expected_message"),
    [("61,1.2", "2 cells"), (LINES[8] + ",7", "8 cells"), (LINES[8] + ",", "8")],
)
@pytest.mark.parametrize("line_index", [1, 20, 61])
def test_read_csv_wrong_cell_count_reports_line_number(
    line, expected_message, line_index, file_writer
):
    text = "\n".join(["Title", "", *LINES[:line_index], line, *LINES[line_index:]])
    with pytest.raises(InputError, match=f"line {line_index + 3} has {expected_message}"):
        load_table(file_writer(text))


def test_read_csv_extra_cell_in_every_row_raises(file_writer):
    text = "\n".join([LINES[0], *(f"{n},{line}" for n, line in enumerate(LINES[1:]))])
    with pytest.raises(InputError, match="line 2 has 8 cells where the table has 7"):
        load_table(file_writer(text))


def test_read_csv_unclosed_quote_raises(file_writer):
    with pytest.raises(InputError, match="line 4 opens a quotation mark"):
        load_table(file_writer('outcome,x,ward\nyes,1,a\nno,2,b\nyes,3,"a\nno,4,b\nyes,5,a\n'))


@pytest.mark.parametrize(
    ("separator", "cell"), [(",", "a;b"), (",", "a|b"), (";", "a, b"), ("\t", "a;b,c")]
)
def test_read_csv_other_separator_in_cells_stays_text(separator, cell, file_writer):
    frame = FRAME.assign(history=cell)
    assert_table_matches_frame(load_table(file_writer(to_csv_text(frame, sep=separator))), frame)


def test_read_csv_quoted_line_break_stays_in_cell(file_writer):
    table = load_table(file_writer('outcome,ward\nyes,"a\nb"\nno,c\nyes,a b\nno,c\n'))
    assert list(table.X["ward"]) == ["a b", "c", "a b", "c"]


def test_read_csv_without_header_keeps_all_rows(file_writer):
    path = file_writer("2,,,\n1,30,?,1.5\n2,41,f,0.7\n1,52,m,0.9\n2,63,f,1.1\n")
    for options in ({}, {"header": False}):
        table = load_table(path, target=1, positive=2, **options)
        assert (table.target, table.class_counts) == ("column_1", {"1": 2, "2": 3})
    named_table = load_table(path, header=["outcome", "age", "sex", "dose"], positive=2)
    assert (list(named_table.X.columns), len(named_table.X)) == (["age", "sex", "dose"], 5)


def test_header_option_line_number_selects_column_names(file_writer):
    assert_table_matches_frame(load_table(file_writer("a,b,c,d,e,f,g\n\n" + CSV), header=3), FRAME)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("level", ["µ", "±", "°", "€", "–x", "ß", "Größe", "$$", "***"])
def test_detect_encoding_few_non_ascii_symbols_decode_correctly(level, encoding, file_writer):
    for repeat_count in (1, 10):
        text = f"outcome;{level}\n" + f"yes;{level}\nno;{level}{level}\n" * repeat_count
        assert (
            list(load_table(file_writer(text.encode(encoding)), header=1).X[level])
            == [level, level * 2] * repeat_count
        )


def test_encoding_option_legacy_code_page_decodes(file_writer):
    path = file_writer("пол,outcome\nжен,yes\nмуж,no\n".encode("cp1251"))
    assert list(load_table(path, encoding="cp1251").X["пол"]) == ["жен", "муж"]


@pytest.mark.parametrize(
    ("encoding", "name", "level"),
    [("cp1251", "пол", "жен"), ("shift_jis", "部位", "大腸"), ("gbk", "性别", "女性")],
)
def test_detect_encoding_non_latin_script_requires_encoding(encoding, name, level, file_writer):
    path = file_writer(f"{name},outcome\n{level},yes\nx,no\n".encode(encoding))
    with pytest.raises(InputError, match="name its `encoding`"):
        load_table(path)
    assert list(load_table(path, encoding=encoding).X[name]) == [level, "x"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "UTF8", "utf-16", "latin-1", "mac_roman"])
def test_encoding_option_accepts_python_codec_names(encoding, file_writer):
    assert_table_matches_frame(
        load_table(file_writer(CSV.encode(encoding)), encoding=encoding), FRAME
    )


def test_read_arff_trailing_comment_is_ignored(file_writer):
    text = "@relation r\n@attribute x real\n@attribute outcome {yes,no}\n@data\n"
    table = load_table(file_writer(text + "1.5,yes % seen twice\n2.5\tno\n3.5,no %x\n", "t.arff"))
    assert (table.class_counts, list(table.X["x"])) == ({"no": 2, "yes": 1}, [1.5, 2.5, 3.5])


def test_read_arff_handles_stray_separators_quotes_and_declared_levels(file_writer):
    text = (
        "% a comment\n@RELATION r\n@attribute 'blood pressure' real [0.0, 200.0]\n"
        "@attribute sg {1.010,1.020}\n@attribute ward{'a, b',c}\n@attribute outcome {yes,no}\n"
        "@inputs sg\n@data\n80,1.010,'a, b',yes,\n\t?,1.020,,c,no\t\n% another\n<null>, ?, c, no\n"
    )
    X = load_table(file_writer(text, "t.dat")).X
    np.testing.assert_array_equal(X["blood pressure"], [80, np.nan, np.nan])
    assert list(X["sg"].cat.codes) == [0, 1, -1]
    assert list(X["ward"]) == ["a, b", "c", "c"]
    with pytest.raises(InputError, match="line 13 has 3 cells"):
        load_table(file_writer(text + "80,c,no\n", "t.arff"))


def test_read_workbook_multiple_tables_require_sheet(tmp_path):
    path = tmp_path / "t.xlsx"
    with pd.ExcelWriter(path) as workbook:
        pd.DataFrame({"term": list("abc"), "meaning": list("xyz")}).to_excel(
            workbook, sheet_name="Key"
        )
        FRAME.head(20).to_excel(workbook, sheet_name="Pilot", index=False)
        FRAME.to_excel(workbook, sheet_name="All", index=False)
    with pytest.raises(InputError, match=r"table: 'Pilot', 'All'\. Name one with `sheet`"):
        load_table(path)
    assert_table_matches_frame(load_table(path, sheet="all"), FRAME)
    assert_table_matches_frame(load_table(path, sheet=3), FRAME)


def test_read_workbook_handles_merged_cells_errors_units_and_totals(tmp_path):
    workbook = openpyxl.Workbook()
    for row in (
        ["patient", "dose", "outcome"],
        [None, "mg", None],
        ["A", 1.234, "yes"],
        [None, "#DIV/0!", "no"],
        ["B", "2,5", "no"],
        ["Total", 3.734, None],
    ):
        workbook.active.append(row)
    workbook.active.merge_cells("A3:A4")
    workbook.save(tmp_path / "t.xlsx")
    table = load_table(tmp_path / "t.xlsx", group="patient")
    np.testing.assert_array_equal(table.X["dose"], [1.234, np.nan, 2.5])
    assert list(table.groups) == [0, 0, 1]


def test_read_workbook_distant_cell_raises_with_address(tmp_path):
    workbook = openpyxl.Workbook()
    for row in (["x", "outcome"], [1.5, "yes"], [2.5, "no"]):
        workbook.active.append(row)
    workbook.active["BZ900000"] = "x"
    workbook.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="as far as BZ900000"):
        load_table(tmp_path / "t.xlsx")


def test_read_workbook_handles_durations_serial_dates_and_hidden_rows(tmp_path):
    workbook = openpyxl.Workbook()
    hours = np.arange(30) * 7 + 0.5
    workbook.active.append(["ventilated", "admission date", "outcome"])
    for row_index, duration_hours in enumerate(hours):
        workbook.active.append(
            [datetime.timedelta(hours=duration_hours), 45292 + row_index * 3, row_index % 2]
        )
    workbook.active.row_dimensions[4].hidden = True
    workbook.save(tmp_path / "t.xlsx")
    table = load_table(tmp_path / "t.xlsx")
    np.testing.assert_allclose(table.X["ventilated"] * 24, hours)
    assert str(np.datetime64(int(table.X["admission date"][0]), "D")) == "2024-01-01"
    assert any("hides 1 row" in warning for warning in table.warnings)


def test_read_spss_labeled_missing_code_applies_and_duration_does_not_wrap(tmp_path):
    frame = pd.DataFrame({"outcome": [1.0, 0, 9, 0], "stay": np.array([1, 8.5, 2, 3]) * 86_400})
    labels = {"outcome": {1: "yes", 0: "no", 9: "lost"}}
    path = tmp_path / "t.sav"
    pyreadstat.write_sav(
        frame, path, variable_value_labels=labels, variable_format={"stay": "DTIME11"}
    )
    table = load_table(path, missing=[9])
    assert (table.class_counts, list(table.X["stay"])) == ({"no": 2, "yes": 1}, [1, 8.5, 3])


@pytest.mark.parametrize("name", ["t.dta", "t.parquet"])
def test_missing_option_matches_float32_and_warns_if_unmatched(name, tmp_path):
    frame = pd.DataFrame({"bmi": np.float32([99.9, 21.3, 30.1]), "outcome": [1, 0, 0]})
    path = tmp_path / name
    frame.to_stata(path, write_index=False) if name == "t.dta" else frame.to_parquet(path)
    np.testing.assert_array_equal(
        load_table(path, missing={"bmi": 99.9}).X["bmi"], [np.nan, 21.3, 30.1]
    )
    assert "matches no cell of 'bmi'" in load_table(path, missing={"bmi": 999}).warnings[0]


def test_read_por_accepts_encoding_and_stata_date_accepts_missing_code(tmp_path):
    frame = pd.DataFrame({"SEEN": [22_000.0, 99_999_999, 22_100], "OUTCOME": [1.0, 0, 0]})
    pyreadstat.write_por(frame, tmp_path / "t.por")
    assert len(load_table(tmp_path / "t.por", encoding="cp1252").y) == 3
    pyreadstat.write_dta(frame, tmp_path / "t.dta", variable_format={"SEEN": "%td"})
    with pytest.raises(InputError, match=r"t.dta:3: SEEN"):
        load_table(tmp_path / "t.dta")
    assert list(load_table(tmp_path / "t.dta", missing=[99_999_999]).X["SEEN"].isna()) == [0, 1, 0]


def test_read_spss_applies_value_labels_and_missing_ranges(tmp_path):
    frame = pd.DataFrame({"outcome": [1.0, 2, 1], "ward": [10.0, 20, 10], "age": [40.0, 999, 50]})
    labels = {"outcome": {1: "yes", 2: "no"}, "ward": {10: "renal", 20: "acute"}}
    path = tmp_path / "t.sav"
    pyreadstat.write_sav(frame, path, variable_value_labels=labels, missing_ranges={"age": [999]})
    table = load_table(path)
    assert (table.positive, list(table.X["ward"])) == ("yes", ["renal", "acute", "renal"])
    np.testing.assert_array_equal(table.X["age"], [40, np.nan, 50])


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.zip", "t.xlsx"])
def test_read_uncompressed_size_above_limit_raises(name, tmp_path, monkeypatch):
    path = tmp_path / name
    large_frame = pd.concat([FRAME] * 10)
    large_frame.to_excel(path) if name.endswith("xlsx") else large_frame.to_csv(path)
    monkeypatch.setattr(limits, "MAX_BYTES", path.stat().st_size + (-1 if name == "t.csv" else 1))
    with pytest.raises(InputError, match="larger than the limit"):
        load_table(path)


def test_read_column_count_above_limit_raises(file_writer):
    row = ",".join("1" * (limits.MAX_COLUMNS + 1))
    with pytest.raises(InputError, match="25,001 columns"):
        load_table(file_writer(f"{row}\n{row}\n"))


@pytest.mark.parametrize(
    "content", [b"", b"\n\n", b"age,outcome\n", gzip.compress(b"x" * 99, mtime=0)]
)
def test_read_file_without_data_raises(content, file_writer):
    with pytest.raises(InputError, match=r"table\.csv"):
        load_table(file_writer(content))


@pytest.mark.parametrize(
    "line", ["Total,490,5", "MEDIAN,49,0.5", "Mean (SD),49.0,0.5", "Grand total:,490,5", "n,10,10"]
)
def test_read_labeled_summary_rows_get_excluded(line, file_writer):
    data_lines = "".join(f"P{n},{40 + 2 * n},{n % 2}\n" for n in range(10))
    table = load_table(file_writer(f"id,age,outcome\n{data_lines}\n{line}\nMax,58,1\n"))
    assert list(table.X["age"]) == list(range(40, 60, 2))
    assert table.exclusions == ("2 rows of totals or averages beneath the table",)


@pytest.mark.parametrize("line", ["Total,445,1", ",490,5"])
def test_read_stale_or_unlabeled_totals_require_skip_lines(line, file_writer):
    data_lines = "".join(f"P{n},{40 + 2 * n},{n % 2}\n" for n in range(10))
    path = file_writer(f"id,age,outcome\n{data_lines}{line}\n")
    with pytest.raises(InputError, match=r"table.csv:12: .*`skip_lines: \[12\]`"):
        load_table(path)
    assert len(load_table(path, skip_lines=12).y) == 10


@pytest.mark.parametrize(
    ("common_level", "last_level"),
    [
        ("partial", "total"),
        ("Ann", "Max"),
        ("Hip", "Total knee"),
        ("ND", "SD"),
        ("Distal", "Total"),
    ],
)
def test_read_level_resembling_summary_label_is_retained(common_level, last_level, file_writer):
    repeated_line = f"{last_level},39,0\n" * (last_level == "total")
    data_lines = "".join(f"{common_level},{40 + n % 7},{n % 2}\n" for n in range(20))
    table = load_table(
        file_writer(f"kind,age,outcome\n{repeated_line}{data_lines}{last_level},79,1\n")
    )
    assert table.X["age"].iloc[-1] == 79


def test_read_ordered_categorical_target_sets_class_order(tmp_path):
    order = ["None", "Mild", "Severe"]
    frame = pd.DataFrame({"x": [1.5, 2.5, 3.5], "Outcome": pd.Categorical(order, order, True)})
    frame.to_parquet(tmp_path / "t.parquet")
    for source in (frame, tmp_path / "t.parquet"):
        assert (load_table(source).ordered, list(load_table(source).classes)) == (True, order)
    assert list(load_table(frame, order=order[::-1]).classes) == order[::-1]


def test_sas_user_format_with_builtin_prefix_keeps_codes(tmp_path):
    frame = make_noise_frame(60).assign(
        visit=np.resize([1, 2, 3], 60), seen=21_915.0 + np.arange(60) % 9
    )
    formats = {"visit": "TIMEPT", "age": "DATEGRP8.", "seen": "YYMMDDD10."}
    pyreadstat.write_xport(frame, tmp_path / "t.xpt", variable_format=formats)
    table = load_table(tmp_path / "t.xpt", keep={"visit": {"max": 1}})
    assert list(table.X["age"]) == list(frame["age"][::3]) and table.date_columns == ("seen",)
    assert table.X["seen"][0] == (pd.Timestamp("2020-01-01") - pd.Timestamp(0)).days


@pytest.mark.parametrize(
    "option", ["missing: [NULL]", "missing: {ward: NULL}", "recode: {ward: {NULL: null}}"]
)
def test_yaml_null_among_cell_values_is_the_text_null(option, tmp_path):
    (tmp_path / "s.yaml").write_text(option)
    frame = make_noise_frame(60).assign(ward=np.resize(["NULL", "east", "west"], 60))
    table = load_table(frame, **read_document(tmp_path / "s.yaml").content)
    assert list(table.X["ward"].isna()) == list(frame["ward"] == "NULL")
