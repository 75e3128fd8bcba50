"""Downloads SmolLM2-135M-Instruct and writes it to the given path as an f16 GGUF file."""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
import safetensors
from huggingface_hub import hf_hub_download
from layout import SMOLLM2, finish_file, gguf_name, row_order, start_file


def main(output: Path) -> None:
    names = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
    config_file, tokenizer_file, _, weights_file = (Path(hf_hub_download(SMOLLM2, name)) for name in names)
    config = json.loads(config_file.read_bytes())
    tokenizer = json.loads(tokenizer_file.read_bytes())
    vocabulary = tokenizer["model"]["vocab"]
    special = {token["id"] for token in tokenizer["added_tokens"]}

    writer = start_file(output, config, sorted(vocabulary, key=vocabulary.get), special)
    writer.add_name(SMOLLM2.split("/")[1])
    gguf.SpecialVocab(config_file.parent, load_merges=True).add_to_gguf(writer)
    for source, tensor in sorted(safetensors.deserialize(weights_file.read_bytes())):
        data = np.frombuffer(tensor["data"], np.uint8)
        values = gguf.dequantize(data, gguf.GGMLQuantizationType[tensor["dtype"]]).reshape(tensor["shape"])
        name = gguf_name(source, config)
        values = values[row_order(name, len(values), config)]
        writer.add_tensor(name, values.astype(np.float16 if values.ndim == 2 else np.float32))
    finish_file(writer)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
