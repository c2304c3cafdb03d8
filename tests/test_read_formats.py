"""Each format gives what the same table gives as a clean CSV file."""

import subprocess
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import pycausal_iv as civ
from pycausal_iv.files import text
from r_bridge.locations import rscript


def tsls(data, **roles):
    return civ.estimate_effect(data, "w", "y", instruments="z", method="tsls", **roles).estimate


def in_r(code, folder):
    subprocess.run([rscript(), "-e", code], cwd=folder, check=True)


WRITERS = {
    **{f"csv.{end}": lambda d, p: d.to_csv(p, index=False) for end in ("gz", "bz2", "xz", "zip")},
    "tsv": lambda d, p: d.to_csv(p, sep="\t", decimal=","),
    "XLSX": lambda d, p: d.to_excel(p, startrow=2, startcol=1, engine="openpyxl"),
    "feather": lambda d, p: d.to_feather(p),
    "dta": lambda d, p: d.astype({"group": "category"}).to_stata(p, write_index=False),
    "sav": pyreadstat.write_sav,
    "xpt": pyreadstat.write_xport,
}


@pytest.mark.parametrize("ending", WRITERS)
def test_formats_give_the_same_effect(table, tmp_path, ending):
    table.loc[3, "x"], table.loc[5, "group"] = np.nan, None
    WRITERS[ending](table, path := tmp_path / f"data.{ending}")
    read = civ.read_table(path)
    assert list(read) == list(table)
    with pytest.warns(civ.DataWarning, match="Dropped 2 of 600"):
        assert tsls(read) == pytest.approx(tsls(table.dropna()), rel=1e-9)


@pytest.mark.parametrize("save", ['saveRDS(d, "d.rds")', 'save(d, file = "d.RData")'])
def test_data_that_r_wrote(tmp_path, save):
    in_r(
        'd <- data.frame(n = c(1L, NA, 3L), arm = factor(c("b", "a", NA)), ok = c(TRUE, NA, FALSE),'
        ' city = c("Z\\u00fcrich", NA, " Oslo"),'
        ' day = as.Date("2020-01-31") + c(0, 1, NA), i = 1:3)\n'
        'd$sex <- structure(c(1, 2, 1), labels = c(m = 1, f = 2), class = "haven_labelled")\n'
        f'class(d) <- c("tbl_df", "tbl", "data.frame"); {save}',
        tmp_path,
    )
    read = civ.read_table(next(tmp_path.iterdir()))
    assert read.astype(object).where(read.notna(), None).to_dict("list") == {
        "n": [1, None, 3],
        "arm": ["b", "a", None],
        "ok": [True, None, False],
        "city": ["Zürich", None, "Oslo"],
        "day": [pd.Timestamp("2020-01-31"), pd.Timestamp("2020-02-01"), None],
        "i": [1, 2, 3],
        "sex": ["m", "f", "m"],
    }


def test_r_columns_that_are_not_plain_vectors(tmp_path):
    in_r(
        'd <- data.frame(arm = factor(0:2 %% 2, 0:1, c("Public", "Catholic")))\n'
        'd$f <- addNA(c("a", NA, "a"))\n'
        'd$z <- scale(1:3); d$id <- structure(c(1, 2, 3) * 2^-1074, class = "integer64")\n'
        'd$k <- structure(c(5, -8, 6), na_range = c(-9, -1), class = "haven_labelled")\n'
        'saveRDS(d, "d.rds")',
        tmp_path,
    )
    read = civ.read_table(tmp_path / "d.rds")
    assert (read.arm.min(), read.z.tolist(), read.id.tolist()) == ("Public", [-1, 0, 1], [1, 2, 3])
    assert read.f.isna().tolist() == read.k.isna().tolist() == [False, True, False]


def test_an_r_object_that_is_no_table_is_refused(tmp_path):
    in_r('saveRDS(list(a = 1), "list.rds")', tmp_path)
    with pytest.raises(civ.DataError, match="no data frame"):
        civ.read_table(tmp_path / "list.rds")


@pytest.fixture
def labelled(table, tmp_path):
    def write(labels, **columns):
        data = table.assign(**columns)
        pyreadstat.write_sav(data, tmp_path / "data.sav", variable_value_labels=labels)
        return tmp_path / "data.sav"

    return write


def test_value_labels_become_categories_in_the_order_of_their_codes(table, labelled):
    regions = {1: "east", 2: "north", 3: "south"}
    codes = table.group.map({name: code for code, name in regions.items()})
    path = labelled({"group": regions, "w": {0: "zeta", 1: "alpha"}}, group=codes)
    assert tsls(civ.read_table(path)) == pytest.approx(tsls(table))
    assert tsls(civ.read_table(path, codes="group")) == pytest.approx(
        tsls(table.assign(group=codes))
    )


def test_a_labelled_code_among_amounts_never_passes_as_an_amount(table, labelled):
    read = civ.read_table(labelled({"x": {99: "Refused"}}, x=table.x.mask(table.index < 9, 99)))
    with pytest.raises(civ.DataError, match=r"'x' is mostly numbers, but also holds 'Refused'"):
        tsls(read)
    assert tsls(read, covariates="group") == pytest.approx(tsls(table, covariates="group"))


@pytest.mark.parametrize("labels", [{0: "never", 9: "always"}, {9: "9 or more"}])
def test_labels_that_explain_a_scale_leave_it_numeric(labelled, labels):
    score = np.arange(600.0) % 10
    assert civ.read_table(labelled({"x": labels}, x=score)).x.tolist() == score.tolist()


@pytest.mark.parametrize(
    ("codes", "labels"),
    [
        ([1, 2, 3, 4, 5, 6], {1: "disagree", 5: "agree", 6: "weiß nicht"}),
        ([-1, 0, 1, 2, 3, 4], {-1: "Refused", 4: "4 or more"}),
        ([-1, 0, 1, 2, 3, 4], {-1: "-1. verweigert"}),
        ([10, 20, 30, 40, 50, 99], {99: "99 verweigert"}),
    ],
)
def test_labels_that_only_look_like_a_scale(labelled, codes, labels):
    read = civ.read_table(labelled({"x": labels}, x=np.resize(codes, 600)))
    assert set(labels.values()) < set(read.x)


@pytest.fixture
def workbook(tmp_path):
    def write(**sheets):
        book = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return write


def test_a_sheet_as_people_lay_it_out(workbook):
    rows = [["Trial"], [], [" dose", "typed", "âge"], [1.234, "0,5", 30], [], ["NA", "1,234", 41]]
    expected = pd.DataFrame({"dose": [1.234, np.nan], "typed": [0.5, 1.234], "âge": [30, 41]})
    assert_frame_equal(civ.read_table(workbook(notes=[["Read me"]], data=rows)), expected)


def test_stored_numbers_are_never_taken_for_thousands(workbook):
    read = civ.read_table(workbook(data=[["a", "b"], [1.234, "1,5"], ["950", 2]]))
    assert read.to_dict("list") == {"a": [1.234, 950], "b": [1.5, 2]}


def test_a_cell_merged_down_a_column_fills_it(workbook):
    book = openpyxl.load_workbook(path := workbook(data=[["site", "n"], ["a", 1], [None, 2]]))
    book["data"].merge_cells("A2:A3")
    book.save(path)
    assert civ.read_table(path).site.tolist() == ["a", "a"]


def test_several_sheets_need_a_choice(workbook):
    path = workbook(old=[["a", "b"], [1, 2]], new=[["a", "b"], [3, 4]])
    with pytest.raises(civ.DataError, match=r"'old' and 'new'.*--sheet"):
        civ.read_table(path)
    with pytest.raises(civ.DataError, match="no sheet 'newest'"):
        civ.read_table(path, sheet="newest")
    assert civ.read_table(path, sheet="new").a.tolist() == [3]
    assert civ.read_table(path, sheet=2).a.tolist() == [1]  # the first is openpyxl's empty one


def test_an_archive_of_several_files_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "both.zip", "w") as archive:
        for name in ("a.csv", "b.csv"):
            archive.writestr(name, "x,y\n1,2\n")
    with pytest.raises(civ.DataError, match=r"'a\.csv' and 'b\.csv'"):
        civ.read_table(tmp_path / "both.zip")


@pytest.mark.parametrize("ending", ["csv.gz", "csv.xz", "dta", "sav", "XLSX", "feather"])
def test_a_file_that_was_cut_short_is_refused(table, tmp_path, ending):
    WRITERS[ending](table, path := tmp_path / f"data.{ending}")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(civ.DataError, match=r"again"):
        civ.read_table(path)


CELLS = [
    "1",
    " 2 ",
    "0.5",
    "0,5",
    "1.234",
    "",
    "NA",
    "é",
    '"',
    '"a"',
    '"a,b"',
    ' "a"',
    '"a" ',
    "0x1",
]


@given(st.lists(st.lists(st.sampled_from(CELLS), min_size=2, max_size=4), min_size=1, max_size=3))
def test_the_quick_split_agrees_with_the_careful_one(tmp_path_factory, odd_rows):
    lines = ["title", "a,b,c", *["1,2.25,x"] * 300, *map(",".join, odd_rows), "4,5.5,y"]
    (path := tmp_path_factory.getbasetemp() / "long.csv").write_text("\n".join(lines))

    def outcome():
        try:
            return civ.read_table(path).to_csv()
        except civ.DataError as error:
            return str(error)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "_regular_cells", lambda *_: None)
        careful = outcome()
    assert outcome() == careful


def test_a_stray_word_far_down_is_named(table, tmp_path):
    table.astype({"x": object}).replace(table.x[550], "n.d.").to_csv(tmp_path / "data.csv")
    with pytest.raises(civ.DataError, match=r"'x' is mostly numbers, but also holds 'n\.d\.'"):
        tsls(civ.read_table(tmp_path / "data.csv"))
