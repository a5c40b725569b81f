"""Tables as pandas, R and collections of messages have them."""

import pandas as pd
import pytest

from deciban import DecibanWarning, read_table

TABLE = {"size": [1.5, 2.0, 3.0], "y": ["u", "v", "u"]}


@pytest.mark.parametrize(
    "content",
    [
        ",size,y\n7,1.5,u\n0,2.0,v\n3,3.0,u\n",
        '"","size","y"\n"1",1.5,"u"\n"2",2,"v"\n"3",3,"u"\n',
        '"size" "y"\n"1" 1.5 "u"\n"2" 2 "v"\n"3" 3 "u"\n',
    ],
)
def test_row_numbers_are_no_column(saved, content):
    with pytest.warns(DecibanWarning, match="only numbers the rows"):
        assert read_table(saved(content)).to_dict(as_series=False) == TABLE


def test_other_unnamed_columns_stay(saved):
    assert read_table(saved(",size,y\n7,1,u\n7,2,v\n3,3,u\n"))["column_1"].to_list() == [7, 7, 3]


def test_quoted_words_between_spaces(saved):
    assert read_table(saved('"a" "y"\n"x z" "u"\n"w" "v"\n')).rows() == [("x z", "u"), ("w", "v")]


@pytest.mark.parametrize("orient", ["columns", "index"])
def test_json_whose_rows_have_names(saved, orient):
    content = pd.DataFrame(TABLE, index=["ann", "bo", "cy"]).to_json(orient=orient)
    assert read_table(saved(content, "data.json")).to_dict(as_series=False) == TABLE


def test_a_labelled_message_is_no_header(saved):
    with pytest.warns(DecibanWarning, match="has no header"):
        frame = read_table(saved("ham\tSee you at noon, then\nspam\tWin cash\nham\tOk\n", "messages.txt"))
    assert frame["column_1"].to_list() == ["ham", "spam", "ham"]


def test_a_last_row_with_one_number_is_no_note(saved):
    frame = read_table(saved("a,b,c\n1,2,3\n,,\n4,,\n"))
    assert frame.rows() == [(1, 2, 3), (None, None, None), (4, None, None)]
