"""The embedding model, which runs on this machine."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from reasonix_nb.errors import ReasonixError
from reasonix_nb.notebook.handles import digest
from reasonix_nb.tools.capabilities import extras
from reasonix_nb.tools.capabilities.search.index import Embed

_FILES = (
    "config.json",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "onnx/model.onnx",
)


def load(model: str, before_download: Callable[[], object]) -> Embed:
    """`model` is a Hugging Face name or an absolute path, so a project cannot supply it."""
    extras.require("search", "Search by meaning")
    if model.startswith("~/") or Path(model).is_absolute():
        return _open(Path(model).expanduser())
    import huggingface_hub as hub

    try:
        cached = [hub.try_to_load_from_cache(model, name) for name in _FILES]
    except ValueError:
        raise ReasonixError(f"`{model}` is not a model's name or a folder's full path.") from None
    if all(isinstance(path, str) for path in cached):
        return _open(Path(str(cached[0])).parent)
    before_download()
    try:
        with hub.utils.disable_progress_bars():  # type: ignore[attr-defined]
            folder = hub.snapshot_download(model, allow_patterns=list(_FILES))
    except Exception as error:
        raise ReasonixError(f"Cannot download {model}: {str(error)[:200]}") from None
    return _open(Path(folder))


@cache
def _open(folder: Path) -> Embed:
    if missing := [name for name in _FILES if not (folder / name).is_file()]:
        raise ReasonixError(f"The embedding model in {folder} lacks {missing[0]}.")
    import onnxruntime
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    onnxruntime.disable_telemetry_events()
    name = f"reasonix/{digest(str(folder))}"
    try:
        if not any(each["model"] == name for each in TextEmbedding.list_supported_models()):
            TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, ModelSource(hf=name), 0)
        model = TextEmbedding(name, str(folder), specific_model_path=str(folder))
    except Exception as error:
        raise ReasonixError(f"Cannot load the model in {folder}: {str(error)[:200]}") from None

    def embed(texts: Sequence[str]) -> NDArray[np.float32]:
        return np.array(list(model.embed(list(texts))), dtype=np.float32)

    return embed
