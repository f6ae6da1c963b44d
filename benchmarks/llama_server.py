"""A real llama.cpp server on loopback, with a model small enough for any laptop.

Needs `llama-server` on PATH (conda-forge: llama.cpp) and `pip install -e ".[llama]"`.
"""

import json
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import platformdirs

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
WINDOW = 8192
FOLDER = platformdirs.user_cache_path("reasonix-nb", appauthor=False) / "llama"


@contextmanager
def llama_server() -> Iterator[str]:
    """Yields the base URL of a server whose cache is empty."""
    if not shutil.which("llama-server"):
        sys.exit("llama-server is not on PATH. Install llama.cpp, for example from conda-forge.")
    model, log = converted(), FOLDER / "server.log"
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = {
        "--model": model,
        "--host": "127.0.0.1",
        "--port": port,
        "--ctx-size": WINDOW,
        "--parallel": 1,
        "--threads": 1,
        "--n-predict": 64,
        "--temp": 0,
        "--chat-template-file": Path(__file__).with_name("llama_template.jinja"),
    }
    command = ["llama-server", "--offline", "--no-webui", "--jinja"]
    command += [str(word) for option in options.items() for word in option]
    with log.open("w") as out, subprocess.Popen(command, stdout=out, stderr=out) as server:
        try:
            while not _is_ready(port):
                if server.poll() is not None:
                    sys.exit(f"llama-server stopped. See {log}.")
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.terminate()


def _is_ready(port: int) -> bool:
    with suppress(httpx.TransportError):
        return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success
    return False


def converted() -> Path:
    """The publisher's weights as an 8-bit GGUF file, made once."""
    target = FOLDER / f"{Path(MODEL).name}.gguf"
    if not target.exists():
        from huggingface_hub import snapshot_download

        files = ["config.json", "tokenizer*.json", "model.safetensors"]
        FOLDER.mkdir(parents=True, exist_ok=True)
        _convert(Path(snapshot_download(MODEL, allow_patterns=files)), target.with_suffix(".part"))
        target.with_suffix(".part").replace(target)
    return target


def _convert(source: Path, target: Path) -> None:
    import gguf
    import numpy as np
    import safetensors

    config = json.loads((source / "config.json").read_bytes())
    writer = gguf.GGUFWriter(target, "llama")
    for add, key in {
        writer.add_block_count: "num_hidden_layers",
        writer.add_context_length: "max_position_embeddings",
        writer.add_embedding_length: "hidden_size",
        writer.add_feed_forward_length: "intermediate_size",
        writer.add_head_count: "num_attention_heads",
        writer.add_head_count_kv: "num_key_value_heads",
        writer.add_layer_norm_rms_eps: "rms_norm_eps",
        writer.add_rope_freq_base: "rope_theta",
    }.items():
        add(config[key])

    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    words = sorted(vocabulary := tokenizer["model"]["vocab"], key=vocabulary.get)
    control = {token["content"]: gguf.TokenType.CONTROL for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(words)
    writer.add_token_types([control.get(word, gguf.TokenType.NORMAL) for word in words])
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer, quiet=True)

    kinds = gguf.GGMLQuantizationType
    names = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head = config["hidden_size"] // config["num_attention_heads"]
    # Transformers keeps the two halves of each rotary pair apart; llama.cpp has them side by side.
    paired = np.arange(head).reshape(2, -1).T.ravel()
    for name, tensor in safetensors.deserialize((source / "model.safetensors").read_bytes()):
        stored = np.frombuffer(tensor["data"], np.uint8)
        values = gguf.dequantize(stored, kinds[tensor["dtype"]]).reshape(tensor["shape"])
        if "q_proj" in name or "k_proj" in name:
            values = values.reshape(-1, head, values.shape[1])[:, paired].reshape(values.shape)
        kind = kinds.Q8_0 if values.ndim == 2 else kinds.F32
        known_as = names.get_name(name.removesuffix(".weight")) + ".weight"
        writer.add_tensor(known_as, gguf.quantize(values, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
