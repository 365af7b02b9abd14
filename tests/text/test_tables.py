import pytest

from prostep.text.tables import with_named_cells


def test_each_row_names_its_cells_and_prose_is_kept():
    table = "Sales:\n| | 2022 | 2023 |\n|---|:-:|---|\n| South | 80 | 95 |\n| North \\| East | | 7. |\n\n| a | b | c |"
    assert (
        with_named_cells(table, "sales in 2023")
        == "Sales:\nSouth; 2022: 80; 2023: 95.\nNorth \\| East; 2023: 7.\n\n| a | b | c |"
    )


@pytest.mark.parametrize("text", ["ls | wc\n--|--", "| a | b |\n| c | d |", "|---|---|", "Title\n-----", ""])
def test_what_is_no_table_is_unchanged(text):
    assert with_named_cells(text, "a") == text


def test_only_the_rows_that_are_asked_about_are_kept():
    table = "| Region | Sales |\n|---|---|\n| North | 150 |\n| South | 95 |"
    assert with_named_cells(table, "What were the sales in the South?") == "Region: South; Sales: 95."
    assert "Region: North; Sales: 150." in with_named_cells(table, "Which region sold more than the South?")
