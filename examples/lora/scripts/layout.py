"""How a Llama model of the transformers library lies in a GGUF file."""

from pathlib import Path
from typing import Any

import gguf
import numpy as np

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"

Config = dict[str, Any]

# The GGUF key, after "llama.", for each field of the model's config.json.
KEYS = {
    "num_hidden_layers": "block_count",
    "hidden_size": "embedding_length",
    "intermediate_size": "feed_forward_length",
    "num_attention_heads": "attention.head_count",
    "num_key_value_heads": "attention.head_count_kv",
    "rms_norm_eps": "attention.layer_norm_rms_epsilon",
    "rope_theta": "rope.freq_base",
    "max_position_embeddings": "context_length",
    "vocab_size": "vocab_size",
}


def gguf_name(name: str, config: Config) -> str:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    found = names.get_name(name, try_suffixes=[".weight"])
    assert found, f"GGUF has no name for {name}"
    return found


def row_order(name: str, rows: int, config: Config) -> np.ndarray:
    """The library's row for each row of a GGUF tensor: RoPE pairs a head's halves there, and neighbours here."""
    order = np.arange(rows)
    if "attn_q" in name or "attn_k" in name:
        half = config["hidden_size"] // config["num_attention_heads"] // 2
        order = order.reshape(-1, 2, half).transpose(0, 2, 1).ravel()
    return order


def start_file(path: Path, config: Config, tokens: list[str], special: set[int]) -> gguf.GGUFWriter:
    """A writer that holds the hyperparameters and a byte-level BPE vocabulary."""
    writer = gguf.GGUFWriter(path, "llama")
    for field, key in KEYS.items():
        add = writer.add_float32 if field in ("rms_norm_eps", "rope_theta") else writer.add_uint32
        add(f"llama.{key}", config[field])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    kinds = gguf.TokenType
    writer.add_token_types([kinds.CONTROL if index in special else kinds.NORMAL for index in range(len(tokens))])
    writer.add_add_bos_token(False)
    return writer


def finish_file(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
