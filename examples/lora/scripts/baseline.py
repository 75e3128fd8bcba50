"""Times the step of `lora bench` in PyTorch with PEFT, on bf16 weights: eager, and compiled into one CUDA graph."""

import argparse
import gc
import statistics
import time
from collections.abc import Callable

import torch
from llama import with_adapters

SMOLLM2 = {
    "num_hidden_layers": 30,
    "hidden_size": 576,
    "intermediate_size": 1536,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
    "vocab_size": 49152,
    "tie_word_embeddings": True,
}
WARM_UP_STEPS = 10

Step = Callable[[], torch.Tensor]


def training_step(batch: int, tokens: int, compiled: bool) -> Step:
    with torch.device("cuda"):
        adapted = with_adapters(SMOLLM2, rank=16, alpha=32, dtype=torch.bfloat16)
        inputs, targets = torch.randint(SMOLLM2["vocab_size"], (2, batch, tokens))
        positions = torch.arange(tokens)[None]
    llama = adapted.get_base_model()
    trained = [parameter for parameter in adapted.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(trained, lr=2e-4, fused=True, capturable=compiled)

    def head(stream: torch.Tensor) -> torch.Tensor:
        logits = llama.lm_head(llama.model.norm(stream)).float()
        return torch.nn.functional.cross_entropy(logits.flatten(0, 1), targets.flatten())

    # Layers compiled one by one share their code, which takes seconds where the whole model takes minutes.
    *layers, loss_of = [
        torch.compile(part, dynamic=False, disable=not compiled) for part in [*llama.model.layers, head]
    ]

    def step() -> torch.Tensor:
        optimizer.zero_grad()
        stream = llama.model.embed_tokens(inputs)
        rotation = llama.model.rotary_emb(stream, positions)
        for layer in layers:
            stream = layer(stream, position_embeddings=rotation)
        loss = loss_of(stream)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(trained, 1.0)
        optimizer.step()
        return loss.detach()

    return captured(step) if compiled else step


def captured(step: Step) -> Step:
    for _ in range(3):
        step()
    # Autotuning takes memory that a step does not.
    torch.cuda.reset_peak_memory_stats()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
        loss = step()

    # The default argument keeps alive the tensors that the graph uses.
    def replay(_step: Step = step) -> torch.Tensor:
        graph.replay()
        return loss

    return replay


def report(mode: str, batch: int, tokens: int, steps: int) -> None:
    torch.compiler.reset()
    gc.collect()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    step, times, losses = training_step(batch, tokens, mode == "compiled"), [], []
    for _ in range(WARM_UP_STEPS + steps):
        start = time.perf_counter()
        losses.append(step().item())
        times.append(time.perf_counter() - start)
    milliseconds, gibibytes = 1e3 * statistics.median(times[WARM_UP_STEPS:]), torch.cuda.max_memory_allocated() / 2**30
    print(f"{mode}, {batch} x {tokens}: {milliseconds:.1f} ms, {gibibytes:.2f} GiB allocated", end=", ")
    print(f"loss {losses[0]:.4f} to {losses[-1]:.4f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mode", nargs="+", choices=["eager", "compiled"], default=["eager", "compiled"])
    parser.add_argument("--batch", nargs="+", type=int, default=[4, 16])
    parser.add_argument("--tokens", type=int, default=512)
    parser.add_argument("--steps", type=int, default=20)
    options = parser.parse_args()
    print(f"PyTorch {torch.__version__} on {torch.cuda.get_device_name()}")
    # The default stream cannot be captured.
    torch.cuda.set_stream(torch.cuda.Stream())
    for mode in options.mode:
        for batch in options.batch:
            report(mode, batch, options.tokens, options.steps)


if __name__ == "__main__":
    main()
