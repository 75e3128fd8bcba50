"""Writes two small vocabularies, and the ids that llama.cpp's llama-tokenize, which must be on the path, gives."""

import itertools
import json
import random
import struct
import subprocess
import tempfile
import zlib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import gguf
from gguf import TokenType
from layout import finish_file

FIXTURES = Path(__file__).parent.parent / "tests" / "fixtures" / "tokenizer"

Metadata = dict[str, str | bool]

SPECIAL_TOKENS = {
    "<s>": TokenType.CONTROL,
    "</s>": TokenType.CONTROL,
    "<|endoftext|>": TokenType.CONTROL,
    "<|im_start|>": TokenType.CONTROL,
    "<|start_header_id|>": TokenType.CONTROL,
    "<|end_header_id|>": TokenType.CONTROL,
    "<|eot_id|>": TokenType.CONTROL,
    "<start_of_turn>": TokenType.CONTROL,
    "<end_of_turn>": TokenType.CONTROL,
    "[INST]": TokenType.CONTROL,
    "[/INST]": TokenType.CONTROL,
    "<|turn_done|>": TokenType.CONTROL,
    "<think>": TokenType.USER_DEFINED,
    "</think>": TokenType.USER_DEFINED,
    # These overlap, and the second starts later but is longer.
    "@@a": TokenType.USER_DEFINED,
    "a@@@@": TokenType.USER_DEFINED,
    "\t \t": TokenType.USER_DEFINED,
    # llama.cpp recognizes these by their spelling.
    "<|im_end|>": TokenType.NORMAL,
    "<|fim_prefix|>": TokenType.NORMAL,
    "<unused>": TokenType.UNUSED,
}
FRAGMENTS = [
    *[
        "the",
        "The",
        "rain",
        "in",
        "Hello",
        "a",
        "I",
        "x",
        "'s",
        "'S",
        "'ll",
        "'RE",
        "'d",
        "'",
        "é",
        "e\u0301",
        "ß",
        "ſ",
    ],
    *["0", "7", "42", "1234", "²", "٣", "Ⅷ", "!", "!=", "=", ".", ",", "...", "(", "_", "-", "@@", "$", "。", "▁"],
    *["日本", "語", "한", "кот", "हिन्दी", "🦙", "\u200d", "\ufe0f", "\x04", "\x1c", "\x85", "\xa0", "\u2003", "\u3000"],
    *[" ", " ", " ", " ", " ", " ", "  ", "    ", "\n", "\n", "\n\n", "\r", "\t", "\v"],
]
TEXTS = [
    " !=",
    "a<think>b",
    "a\nb\tc",
    "Hello",
    " Hello",
    "<|im_start|> Hello</s>Hello [INST] \n x",
    "@@a@@@@ @@a@@",
    "th\x04e",
    "He'll say I'D 1234567 times\n\n\n  then stop.  ",
    "unmerged unmerged",
    " " * 37 + "x" + " " * 18,
    "".join(reversed(SPECIAL_TOKENS)),
]
CASES: list[tuple[str, Metadata]] = [
    ("byte_pair", {"tokenizer.ggml.pre": "gpt-2"}),
    ("byte_pair", {"tokenizer.ggml.pre": "smollm"}),
    ("byte_pair", {"tokenizer.ggml.pre": "llama-bpe"}),
    ("byte_pair", {"tokenizer.ggml.pre": "qwen2"}),
    ("byte_pair", {"tokenizer.ggml.pre": "qwen35"}),
    ("byte_pair", {"tokenizer.ggml.pre": "llama-bpe", "tokenizer.ggml.add_bos_token": False}),
    ("sentence_piece", {}),
    ("sentence_piece", {"tokenizer.ggml.add_space_prefix": False}),
    ("sentence_piece", {"general.name": "Phi-3 mini"}),
]


@dataclass
class Vocabulary:
    metadata: Metadata
    types: dict[str, TokenType]
    merges: list[str]
    scores: list[float]


def generate_text(generator: random.Random, fragment_count: int, special_share: float = 0.05) -> str:
    pools = generator.choices([FRAGMENTS, list(SPECIAL_TOKENS)], [1 - special_share, special_share], k=fragment_count)
    return "".join(map(generator.choice, pools))


def learn_merges(symbols: list[str], merge_count: int) -> list[tuple[str, str]]:
    """BPE without pre-tokenization, so that merges span word boundaries and a wrong boundary changes the ids."""
    merges = []
    for _ in range(merge_count):
        (left, right), _ = Counter(itertools.pairwise(symbols)).most_common(1)[0]
        merges.append((left, right))
        merged: list[str] = []
        for symbol in symbols:
            if symbol == right and merged and merged[-1] == left:
                merged[-1] += symbol
            else:
                merged.append(symbol)
        symbols = merged
    return merges


def build_byte_pair(corpus: str) -> Vocabulary:
    others = iter(range(256, 512))
    alphabet = [chr(byte if chr(byte).isprintable() and byte != 32 else next(others)) for byte in range(256)]
    merges = learn_merges([alphabet[byte] for byte in corpus.replace("\x04", "").encode()], 700)
    # As in Llama 3, id 0 is `!`. As in SmolLM2, a byte has no token. No merges produce `Ġunmerged`.
    spellings = [*alphabet[33:], *alphabet[:4], *alphabet[5:33], *map("".join, merges), "Ġunmerged"]
    types = dict.fromkeys(spellings, TokenType.NORMAL) | SPECIAL_TOKENS
    metadata: Metadata = {"tokenizer.ggml.model": "gpt2", "tokenizer.ggml.pre": "qwen2"}
    return Vocabulary(metadata, types, [" ".join(merge) for merge in [*merges, merges[3]]], [])


def build_sentence_piece(corpus: str) -> Vocabulary:
    characters = [character for character in corpus.replace(" ", "▁") if character not in "\n🦙"]
    # `語` occurs only inside longer tokens.
    spellings = [*map("".join, learn_merges(characters, 500)), *sorted(set(characters) - {"語"})]
    spellings += ["▁" * length for length in range(2, 9)]
    types = {"<unk>": TokenType.UNKNOWN} | SPECIAL_TOKENS | {f"<0x{byte:02X}>": TokenType.BYTE for byte in range(256)}
    types |= dict.fromkeys(spellings, TokenType.NORMAL)
    # Each run of 16 tokens shares a score.
    return Vocabulary({"tokenizer.ggml.model": "llama"}, types, [], [-float(i // 16) for i in range(len(types))])


def write_vocabulary(path: Path, vocabulary: Vocabulary, overrides: Metadata) -> None:
    writer = gguf.GGUFWriter(path, "llama")
    for key, value in (vocabulary.metadata | overrides).items():
        writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))
    spellings = list(vocabulary.types)
    writer.add_token_list(spellings)
    writer.add_token_types(list(vocabulary.types.values()))
    writer.add_token_merges(vocabulary.merges)
    writer.add_token_scores(vocabulary.scores)
    writer.add_bos_token_id(spellings.index("<s>"))
    writer.add_eos_token_id(spellings.index("</s>"))
    finish_file(writer)


def tokenize(model: Path, text: str) -> list[int]:
    command = ["llama-tokenize", "--model", str(model), "--stdin", "--ids", "--no-escape", "--log-disable"]
    return json.loads(subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout)


def main() -> None:
    generator = random.Random(0)
    corpus = generate_text(generator, 12_000, special_share=0)
    vocabularies = {"byte_pair": build_byte_pair(corpus), "sentence_piece": build_sentence_piece(corpus)}
    for name, vocabulary in vocabularies.items():
        write_vocabulary(FIXTURES / f"{name}.gguf", vocabulary, {})
    texts = [*TEXTS, *(generate_text(generator, 40) for _ in range(20))]
    # It spans several of the trainer's chunks. Only a checksum of its ids is stored.
    long_text = generate_text(generator, 12_000, special_share=0)
    (FIXTURES / "texts.json").write_bytes(json.dumps([texts, long_text], ensure_ascii=False, indent=0).encode())

    cases = []
    with tempfile.TemporaryDirectory() as directory:
        model = Path(directory) / "vocabulary.gguf"
        for name, overrides in CASES:
            write_vocabulary(model, vocabularies[name], overrides)
            long_ids = tokenize(model, long_text)
            checksum = zlib.crc32(struct.pack(f"<{len(long_ids)}I", *long_ids))
            ids = [tokenize(model, text) for text in texts]
            cases.append({"vocabulary": name, "metadata": overrides, "long_text_crc32": checksum, "ids": ids})
    (FIXTURES / "ids.jsonl").write_text("".join(json.dumps(case, separators=(",", ":")) + "\n" for case in cases))


if __name__ == "__main__":
    main()
