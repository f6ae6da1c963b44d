"""The environment that a child process may see."""

import os
import re

from reasonix_nb.llm.endpoint import stored_keys
from reasonix_nb.settings import KEYS, Settings

_SHORTEST_KEY = 8


def without_our_keys(settings: Settings) -> dict[str, str]:
    """Leaves out the keys that Reasonix itself uses, under whatever name they stand."""
    names = {"DEEPSEEK_API_KEY", *(f"REASONIX_{name.upper()}" for name in KEYS)}
    names |= {provider.api_key_env for provider in settings.providers}
    keys = [*(getattr(settings, name) for name in KEYS), *stored_keys(settings.folder).values()]
    keys += [os.environ.get(name, "").strip() for name in names]
    keys = [key for key in keys if len(key) >= _SHORTEST_KEY]
    return {
        name: value
        for name, value in os.environ.items()
        if name not in names and not any(key in value for key in keys)
    }


def without_api_keys(settings: Settings) -> dict[str, str]:
    kept = without_our_keys(settings).items()
    return {name: value for name, value in kept if not re.search("(?i)API_?KEY", name)}
