"""One table, as people and spreadsheets save it."""

import pytest

from perfmodel.gpuspecs.errors import InputError
from perfmodel.validate.batches import numbers
from perfmodel.validate.csvfile import read_table, read_tables

PLAIN = "m,n,k,time_us\n1024,8,16,1234.5\n2,12288,4,0.25\n"
VARIANTS = {
    "plain": PLAIN,
    "byte-order mark and CRLF": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "CR alone": PLAIN.replace("\n", "\r"),
    "tabs": PLAIN.replace(",", "\t"),
    "title and empty rows": "GEMM times, May\n\n" + PLAIN.replace("\n", "\n,,,\n"),
    "typed": "M , N, K, Time us\n1024 , 8, 16, 1.2345E+03\n2, 12288, 4.0, .25",
    "trailing separators": PLAIN.replace("\n", ",,\n"),
    "thousands commas": 'm,n,k,time_us\n"1,024",8,16,"1,234.5"\n2,"12,288",4,0.25\n',
    "decimal commas": "m;n;k;time_us\n1.024;8;16;1.234,5\n2;12.288;4;0,25\n",
    "thousands spaces": "m;n;k;time_us\n1 024;8;16;1\u202f234,5\n2;12\u00a0288;4;0,25\n",
}


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "own.csv").write_bytes(text.encode(encoding))
        return tmp_path / "own.csv"

    return save


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_reads_as_the_same_numbers(saved, variant):
    (frame,) = read_tables(saved(VARIANTS[variant])).values()
    columns = {name: numbers(frame, name).tolist() for name in frame}
    assert columns == {"m": [1024, 2], "n": [8, 12288], "k": [16, 4], "time_us": [1234.5, 0.25]}


def test_rows_are_indexed_by_their_first_line(saved):
    assert read_table(saved('title\nm,n,k,note\n1,2,3,"a\nb"\n\n4,5,6\n')).index.tolist() == [3, 6]


def test_a_column_without_a_name_keeps_its_cells(saved):
    assert read_table(saved(",m,n,k\nfc1,1,2,3\n")).column_1.tolist() == ["fc1"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("m;n;k\n1.024;8;8\n", "'1.024' is ambiguous"),
        ("m,n,k\n1,2,3\n1,2,3,4\n", "line 3: 4 cells"),
        ('m,n,k\n1,2,3\n"1,2,3\n4,5,6\n', "line 3: a quote is never closed"),
        ("m,n,k,K\n", "'k' is given twice"),
        ("m,n,time_us\n1,2,3\n", "lacks k"),
        ("1,2,3\n", "no header"),
    ],
)
def test_a_fault_names_the_file_and_the_cause(saved, text, cause):
    with pytest.raises(InputError, match=f"own.csv: .*{cause}"):
        read_table(saved(text))


def test_another_encoding_is_refused_with_the_remedy(saved):
    with pytest.raises(InputError, match="save it as CSV UTF-8"):
        read_table(saved(PLAIN, "utf-16"))
