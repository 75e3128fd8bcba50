"""A GGUF file's model in transformers, with PEFT's adapters: the reference that the trainer is held to."""

from pathlib import Path

import gguf
import peft
import torch
import transformers
from layout import KEYS, Config, gguf_name, row_order

Tensors = dict[str, torch.Tensor]


def with_adapters(config: Config, rank: int, alpha: int, dtype: torch.dtype = torch.float32) -> peft.PeftModel:
    """A model with random weights, and adapters on all its layers' linear maps."""
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**config, use_cache=False)).to(dtype)
    return peft.get_peft_model(model, peft.LoraConfig(r=rank, lora_alpha=alpha, target_modules="all-linear"))


def dequantized(path: Path) -> Tensors:
    tensors = gguf.GGUFReader(path).tensors
    return {tensor.name: torch.tensor(gguf.dequantize(tensor.data, tensor.tensor_type)) for tensor in tensors}


class Llama:
    """Takes and gives tensors by their GGUF names, with rows in GGUF's order."""

    def __init__(self, path: Path, rank: int, alpha: int) -> None:
        fields, weights = gguf.GGUFReader(path).fields, dequantized(path)
        self.config = {field: fields[f"llama.{key}"].contents() for field, key in KEYS.items()}
        self.config["tie_word_embeddings"] = "output.weight" not in weights
        if scaling := fields.get("llama.rope.scaling.factor"):
            self.config["rope_scaling"] = {"rope_type": "linear", "factor": scaling.contents()}
        self.model = with_adapters(self.config, rank, alpha)
        self.model.get_base_model().model.rotary_emb.inv_freq /= weights.pop("rope_freqs.weight", 1)
        self.parameters = {self.name(name): parameter for name, parameter in self.model.named_parameters()}
        self.adapters = {name: parameter for name, parameter in self.parameters.items() if parameter.requires_grad}
        assert weights.keys() == self.parameters.keys() - self.adapters.keys()
        self.load(weights)

    def name(self, name: str) -> str:
        name = name.removeprefix("base_model.model.").replace(".base_layer", "")
        layer, _, factor = name.partition(".lora_")
        if not factor:
            return gguf_name(name, self.config)
        return f"{gguf_name(layer, self.config)}.weight.lora_{factor[0].lower()}"

    def rows(self, name: str) -> torch.Tensor:
        count = len(self.parameters[name])
        return torch.arange(count) if name.endswith("lora_a") else torch.tensor(row_order(name, count, self.config))

    def load(self, tensors: Tensors) -> None:
        for name, values in tensors.items():
            self.parameters[name].data[self.rows(name)] = values.to(self.parameters[name].dtype)

    def exported(self, tensors: Tensors) -> Tensors:
        return {name: values.detach()[self.rows(name)].float() for name, values in tensors.items()}

    def loss(self, inputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        """The mean over the targets that are not -1."""
        logits = self.model(input_ids=inputs).logits
        return torch.nn.functional.cross_entropy(logits.flatten(0, 1), targets.flatten(), ignore_index=-1)
