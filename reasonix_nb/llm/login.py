"""Checks a key against its server, and stores it for that server alone."""

from contextlib import closing

from msgspec import structs

from reasonix_nb.errors import ReasonixError
from reasonix_nb.llm.client import Client
from reasonix_nb.llm.endpoint import resolve, store_key
from reasonix_nb.settings import Settings


def login(settings: Settings, key: str) -> str:
    if not (key := key.strip().strip("'\"")):
        raise ReasonixError("No key was given, so nothing was stored.")
    endpoint = structs.replace(resolve(settings), key=key)
    try:
        with closing(Client(endpoint, settings.timeout, retries=0)) as client:
            client.get("/models")
    except ReasonixError as error:
        raise ReasonixError(f"The key was not stored. {str(error).replace(key, '***')}") from None
    store_key(settings.folder, endpoint.url, key)
    stored = f"The key works, and is stored for {endpoint.url} where only you can read it."
    if resolve(settings).key != key:
        return f"{stored} A key in the environment or in config.toml still comes first."
    return stored
