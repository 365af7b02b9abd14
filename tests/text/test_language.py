import subprocess
import sys

import pytest

from prostep.text.language import is_foreign


@pytest.mark.parametrize(
    "text",
    [
        "Ida Varnek nerede doğdu?",
        "Yıllık izin kaç gün?",
        "Missä Ida Varnek syntyi?",
        "kuka suunnitteli sillan",
        "Kde se narodila Ida Varnek?",
        "Kdo navrhl most?",
        "Di mana Ida Varnek lahir?",
        "Siapa pemilik Pellam Mill?",
        "Mikor nyílt meg a Lantern Bridge?",
        "Ai đã thiết kế cây cầu?",
        "Sino ang nagdisenyo ng tulay?",
        "Wat is de prijs?",
        "Wer schrieb The Lord of the Rings?",
        "Кто построил мост?",
        "橋を設計したのは誰ですか",
        "Sillan suunnitteli Odile Fenmarch. Se avattiin vuonna 1911, ja siinä on viisi rautaista kaarta.",
    ],
)
def test_another_language_is_foreign(text):
    assert is_foreign(text)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Who is José de la Peña?",
        "Is Příbram near České Budějovice?",
        "Was Nguyễn Văn Thiệu born in Phan Rang?",
        "Who directed Der Himmel über Berlin?",
        "kubectl rollout undo",
        "java lambda syntax?",
        "Łeba tide table",
        "Łeba tide table?",
        "crème brûlée recipe",
        "force majeure clause",
        "Zentrol dose?",
        "| package | size |\n| --- | --- |\n| lilo | 12 |\n| syslinux | 34 |\n| isolinux | 56 |",
        "```sh\nsudo apt install vim\ntar xzf a.tgz\n```",
        "def area(radius):\n    return math.pi * radius ** 2",
        "name: Väinö Linna\ncity: Hämeenlinna\nprice: 45",
    ],
)
def test_names_keywords_tables_and_code_stay_english(text):
    assert not is_foreign(text)


def test_plain_english_never_loads_the_model():
    ask = "from prostep.text.language import is_foreign; is_foreign('Who designed the bridge?')"
    subprocess.run([sys.executable, "-c", f"{ask}; import sys; assert 'py3langid' not in sys.modules"], check=True)
