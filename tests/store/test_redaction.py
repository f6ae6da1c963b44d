import pytest

from reasonix_nb.errors import ReasonixError
from reasonix_nb.notebook import variables
from reasonix_nb.store.redaction import Redactor

BODY = "Zq7" * 12


@pytest.mark.parametrize(
    "text",
    [
        *(f"x = '{start}{BODY}'" for start in ("sk-", "ghp_", "hf_", "xoxb-", "AIza", "sk_live_")),
        f"eyJhbGciOiJIUzI1.eyJ{BODY}.sig",
        f"-----BEGIN RSA PRIVATE KEY-----\n{BODY}\n{BODY}\n-----END RSA PRIVATE KEY-----",
        f"mysql://root:{BODY}@db/x",
        f'password = "Pa$$ {BODY} word"',
        f"postgresql://bob:Pa$${BODY}@db/x",
        f'PASSWORD: str  = "{BODY}"',
        f"%env DB_PASSWORD={BODY}",
        f"'UID=me;PWD={BODY};'",
        f"redis://:{BODY}@cache",
        f"0  postgres://root:{BODY}...",
        f"Authorization: Bearer {BODY}",
        f'{{\\"password\\": \\"{BODY}\\"}}',
        f"os.environ['AWS_SECRET_ACCESS_KEY'] = '{BODY}'",
    ],
)
def test_a_secret_is_masked_and_can_be_put_back(text):
    redactor = Redactor("salt")
    assert "Zq7" not in (masked := redactor.mask(text))
    assert redactor.unmask(masked) == text and redactor.mask(masked) == masked


@pytest.mark.parametrize(
    "text",
    [
        "sk-learn-compatible-estimators",
        "token = 'tokenization_rules'",
        "password = os.environ['DB']",
        "f'postgres://{user}:{password}@{host}'",
        "password = '$DB_PASSWORD'",
        "connect(PASSWORD=settings.get('db'))",
        "PWD=/home/me/project",
        "http://localhost:8888/lab?x=a@b",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert Redactor("salt").mask(text) == text


def test_a_secret_that_a_summary_clipped_is_still_masked():
    namespace = {"url": f"postgresql://analytics_reader:{BODY}@db/x", "api_key": BODY * 3}
    assert "Zq7" not in Redactor("salt").mask(variables.listing(namespace))


def test_a_placeholder_that_stands_for_nothing_is_never_written():
    with pytest.raises(ReasonixError, match="no longer known"):
        Redactor("salt").unmask("key = '<secret-0123abcd>'")
