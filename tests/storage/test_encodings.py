import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from prostep import Corpus, InputError
from prostep.storage.text_files import read_text


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "Price: £5"),
        ("cp1252", "Don’t heat above 40 °C."),
        pytest.param("cp1252", "The pump hums. " * 80_000 + "It costs €5.", id="late"),
        ("cp1252", "Größe: 5 µm"),
        ("cp1252", "Città è più"),
        ("cp1252", "§ 5 Abs. 2"),
        ("cp1252", "item,price\npump,¥500\nseal,¥20"),
        pytest.param("cp1252", "The plate is 3 × 4 cm. " * 5, id="times"),
        ("cp1251", "name,city\nBo,Москва"),
        ("cp932", "ポンプ"),
        ("cp874", "ปั๊มทำงานวันละแปดชั่วโมง"),
        ("cp1250", "Łódź jest dużym miastem w środkowej Polsce."),
        ("cp1250", "Příliš žluťoučký kůň úpěl ďábelské ódy."),
        ("cp1251", "Насос работает весь день."),
        ("cp1254", "Pompa her gün sekiz saat çalışır."),
        ("gbk", "水泵每天运行八小时。"),
        pytest.param("gbk", "a" + "水泵每天运行八小时。" * 60_000, id="long"),
        ("cp932", "ポンプは毎日八時間動きます。"),
        ("cp949", "펌프는 매일 여덟 시간 작동합니다."),
        ("utf-16", "水泵"),
        ("utf-16-be", "Who is Ida of Łeba?"),
        ("iso-8859-2", '<meta charset="iso-8859-2">Śląsk'),
        ("cp1252", '<meta charset="iso-8859-1">It’s €5.'),
    ],
)
def test_text_is_read_as_it_was_saved(tmp_path, encoding, text):
    (tmp_path / "a.txt").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "a.txt") == text


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\ufeff")), st.sampled_from([None, "cp1251"]))
@example("GIF89a is a format, \x1b[31mand ~{<:Ky2;S{#~} is not Chinese", None)
@example("a" * (2**20 - 1) + "é", None)
def test_valid_utf_8_is_never_misread(tmp_path_factory, text, encoding):
    (path := tmp_path_factory.getbasetemp() / "valid.txt").write_bytes(text.encode())
    assert read_text(path, encoding) == text


@pytest.mark.usefixtures("cache")
def test_a_guess_is_named_and_the_user_may_know_better(tmp_path, caplog):
    (tmp_path / "a.txt").write_bytes("Ida was born in Łeba.".encode("cp1250"))
    (tmp_path / "b.csv").write_bytes("text\nŁeba".encode("cp1250"))
    (tmp_path / "c.txt").write_bytes("Łódź".encode())
    (tmp_path / "d.txt").write_bytes("Łódź".encode("utf-16"))
    Corpus(tmp_path)
    assert "a.txt: not UTF-8, so it is read as cp1252" in caplog.text
    assert [item.text[-4:] for item in Corpus(tmp_path, encoding="cp1250")] == ["eba.", "Łeba", "Łódź", "Łódź"]
    with pytest.raises(InputError, match="damaged, or not ascii"):
        Corpus(tmp_path / "a.txt", encoding="ascii")
    with pytest.raises(InputError, match="unknown encoding 'polish'"):
        Corpus(tmp_path, encoding="polish")


def test_a_stray_zero_does_not_make_utf8_binary(tmp_path):
    text = "Question,Answer\nWhere is the café?\0,In Łeba\n"
    (path := tmp_path / "a.csv").write_bytes(text.encode())
    assert read_text(path) == text
