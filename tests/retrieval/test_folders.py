"""What a folder's corpus leaves out."""

import pytest

from prostep import Corpus
from tests.support.documents import notebook, texts_of

pytestmark = pytest.mark.usefixtures("cache")

UNWANTED = {
    ".env": "KEY=1",
    ".git/notes.md": "Old.",
    "id_rsa": "key",
    "server.pem": "key",
    "settings.yaml": "key: 1",
    "env/pyvenv.cfg": "",
    "env/lib/a.py": "x = 1",
    "node_modules/a/README.md": "A package.",
    "dist/app.js": "x = 1",
    "Page_files/app.js": "x = 1",
    "app.min.js": "x = 1",
    "bundle.js": "x=1;" * 2000,
    "passwords.txt": "bo hunter2",
    "secrets.py": "x = 1",
    "Chrome Passwords.csv": "site,user\na,b",
    "package.json": '{"name": "app", "version": "1"}',
    "questions.jsonl": '{"question": "When?", "golden_answers": ["1902"]}\n' * 2,
    "gold.csv": "question,golden_answers\nWhen?,1902",
    "results.jsonl": '{"question": "When?", "status": "verified", "steps": [], "text": "1902"}',
    "ragged.csv": "a,b\n1,2\n3,4\n5,6,7",
    "photo.txt": "\0\1\2" * 9,
}
WANTED = {"password-policy.md": "Change it.", "src/app.py": "x = 1", "vendor/contract.txt": "Pay in May."}


def test_secrets_and_junk_are_not_swept_in(tmp_path):
    for name, content in (UNWANTED | WANTED).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    assert [passage.id for passage in Corpus(tmp_path)] == list(WANTED)


@pytest.mark.parametrize(
    "line",
    [
        'DB_PASSWORD = "{}"',
        "const config = {{ apiKey: '{}' }}",
        'os.environ["OPENAI_API_KEY"] = "{}"',
        'DB_PASS = "{}"',
        "define('DB_PASSWORD', '{}');",
        'url = "Server=db;Password={};"',
        'token: str = "{}"',
        "export GITHUB_TOKEN={}",
        'url = "postgres://bo:{}@db/app"',
        'Client("sk-{}")',
        "CREATE USER bo PASSWORD '{}';",
        "-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_a_secret_in_code_is_masked(tmp_path, line):
    source = line.format("hunter2hunter2hunter2")
    for name, content in {"a.py": source, "a.ipynb": notebook({"cell_type": "code", "source": source})}.items():
        (text,) = texts_of(tmp_path / name, content)
        assert line.format("***") in text


def test_a_password_with_spaces_is_masked(tmp_path):
    assert texts_of(tmp_path / "a.py", 'password = "red horse staple"') == ['```py\npassword = "***"\n```']


def test_code_that_only_handles_secrets_is_as_it_was(tmp_path):
    source = 'password = input("Password: ")\nmax_tokens = 4096\nlogin(token=token, api_key=os.environ["KEY"])'
    source += '\nfields = ["password", "email"]\neos_token = "</s>"\nhf_raise_for_status(reply)'
    assert texts_of(tmp_path / "a.py", source) == [f"```py\n{source}\n```"]
