import stat

import pytest

from reasonix_nb.errors import ReasonixError
from reasonix_nb.lab import PracticeServer
from reasonix_nb.llm.endpoint import resolve
from reasonix_nb.llm.failures import NoKey
from reasonix_nb.llm.login import login
from reasonix_nb.settings import load

LOCAL = "http://127.0.0.1:9"


def test_keywords_override_the_environment_which_overrides_the_file(home, monkeypatch):
    (home / "config.toml").write_text('mode = "plan"\nbudget = 2\nmodel = "from-file"')
    monkeypatch.setenv("REASONIX_BUDGET", "3")
    monkeypatch.setenv("REASONIX_MODE", "auto")
    settings = load(mode="chat")
    assert (settings.mode, settings.budget, settings.model) == ("chat", 3, "from-file")


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("budgte = 1", "Did you mean `budget`"),
        ('mode = "fast"', "code, auto, plan, chat"),
        ("budget = -1", "`budget`"),
        ('base_url = "localhost:8080"', "http"),
        ("mode = auto", "not valid TOML"),
    ],
)
def test_a_bad_config_names_the_file_and_the_cause(home, config, cause):
    (home / "config.toml").write_text(config)
    with pytest.raises(ReasonixError, match=cause) as failure:
        load()
    assert "config.toml" in str(failure.value)


def test_nothing_in_the_project_folder_changes_a_setting(tmp_path, monkeypatch):
    before = load()
    (tmp_path / ".env").write_text(f"REASONIX_BASE_URL={LOCAL}")
    for name in ("config.toml", "reasonix.toml"):
        (tmp_path / name).write_text('mode = "auto"')
    monkeypatch.chdir(tmp_path)
    assert load() == before


@pytest.mark.parametrize(
    "url", [LOCAL, "http://api.deepseek.com", "https://api.deepseek.com.example.org"]
)
def test_deepseeks_key_is_for_deepseeks_own_host(monkeypatch, url):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "sk-one")
    assert resolve(load(base_url="https://api.deepseek.com/v1/")).key == "sk-one"
    assert resolve(load(base_url=url)).key == ""


def test_a_key_in_the_config_stays_with_the_configs_server(home):
    (home / "config.toml").write_text('api_key = "sk-one"')
    assert (resolve(load()).key, resolve(load(base_url=LOCAL)).key) == ("sk-one", "")
    assert "sk-one" not in repr(load()) + repr(resolve(load()))


def test_no_key_says_how_to_get_one():
    with pytest.raises(NoKey, match="login"):
        resolve(load()).require_key()


def test_a_provider_is_chosen_by_name_or_by_model_and_has_its_own_key(home, monkeypatch):
    (home / "config.toml").write_text(
        f'api_key = "sk-one"\n[[providers]]\nname = "local"\nbase_url = "{LOCAL}"\n'
        'models = ["r1"]\napi_key_env = "LOCAL_KEY"'
    )
    monkeypatch.setenv("LOCAL_KEY", "two")
    for choice in ({"provider": "local"}, {"model": "r1"}, {"model": "local/r1"}):
        found = resolve(load(**choice))
        assert (found.url, found.model, found.key, found.dialect) == (LOCAL, "r1", "two", "openai")
    with pytest.raises(ReasonixError, match="It has: local"):
        resolve(load(provider="other"))


def test_the_openai_dialect_asks_for_usage_and_sends_no_deepseek_fields():
    options = resolve(load(dialect="openai", base_url=LOCAL)).options("high", 0, None)
    assert options.keys() == {"model", "stream", "stream_options"}


def test_login_checks_the_key_and_stores_it_privately_for_that_server(home):
    with PracticeServer(api_key="sk-right") as server:
        settings = load(base_url=server.url)
        with pytest.raises(ReasonixError, match="not stored"):
            login(settings, "sk-wrong")
        assert not (home / "keys.json").exists()
        login(settings, " sk-right\n")
    assert resolve(settings).key == "sk-right"
    assert resolve(load()).key == resolve(load(base_url=LOCAL)).key == ""
    assert stat.S_IMODE((home / "keys.json").stat().st_mode) == 0o600
