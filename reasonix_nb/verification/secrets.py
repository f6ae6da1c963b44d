"""Whether a run may hold a known secret, in which case it is not kept."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from reasonix_nb.llm.endpoint import stored_keys
from reasonix_nb.settings import KEYS, Settings
from reasonix_nb.store.detection.assignments import is_settings_file
from reasonix_nb.store.redaction import Redactor
from reasonix_nb.verification.inputs import ALL_VARIABLES, SITE_FOLDERS
from reasonix_nb.verification.record import Blob, Job
from reasonix_nb.verification.results import Result
from reasonix_nb.verification.run import Runtime

_MAX_SOURCE_BYTES = 2**20


def may_hold_secret(result: Result, job: Job, runtime: Runtime, settings: Settings) -> bool:
    """A run that was given a secret can hold it in any form, so its bytes are the last test."""
    redactor = Redactor("runs")
    keys = [*(getattr(settings, name) for name in KEYS), *stored_keys(settings.folder).values()]
    named = [provider.api_key_env for provider in settings.providers]
    for environment in (os.environ, runtime.interpreter.variables):
        redactor.learn(keys, named, environment)
    for text in _given(result, job, runtime):
        # Masking also replaces lone surrogates.
        plain = text.encode(errors="replace").decode()
        if redactor.mask(plain) != plain:
            return True
    forms = {form for secret in redactor.secrets for form in _forms(secret)}
    return bool(forms) and _contains(result, forms)


def _given(result: Result, job: Job, runtime: Runtime) -> Iterator[str]:
    """The code, and the variables, helper modules and settings files that the run read."""
    yield from (*job.cells, *filter(None, job.files.values()))
    variables, read = runtime.interpreter.variables, result.record.environment
    reads_all = any(name.startswith(ALL_VARIABLES) for name in read)
    yield from (variables.get(name, "") for name in (variables if reads_all else read))
    for path in map(Path, result.record.read):
        is_helper = path.suffix == ".py" and path.is_relative_to(runtime.folder)
        is_settings = is_settings_file(path.name)
        with contextlib.suppress(OSError):
            is_own = set(SITE_FOLDERS).isdisjoint(path.parts)
            if (is_helper or is_settings) and is_own and path.stat().st_size < _MAX_SOURCE_BYTES:
                header = "%%writefile .env\n" if is_settings else ""
                yield header + path.read_text("utf-8", errors="replace")


def _forms(secret: str) -> set[bytes]:
    """As text, inside a repr, and in a numpy array of strings."""
    texts = secret, repr(secret)[1:-1], repr(f'{secret}"')[1:-2], repr(os.fsencode(secret))[2:-1]
    forms = {text.encode(errors="backslashreplace") for text in texts}
    return forms | {secret.encode("utf-32-le", errors="replace")}


def _contains(result: Result, forms: set[bytes]) -> bool:
    overlap, tail = max(map(len, forms)), b""
    for chunk in result.chunks(Blob("bytes", (), "", result.path.stat().st_size, 0)):
        window = tail + chunk
        if any(form in window for form in forms):
            return True
        tail = window[-overlap:]
    return False
