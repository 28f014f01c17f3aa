"""to_gguf.py FOLDER OUT.gguf: convert SmolLM2's bfloat16 safetensors for llama.cpp."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TypedDict

import gguf
import numpy as np
from numpy.typing import NDArray


class Config(TypedDict):
    """The fields of config.json that are used."""

    hidden_size: int
    intermediate_size: int
    max_position_embeddings: int
    num_attention_heads: int
    num_hidden_layers: int
    num_key_value_heads: int
    rms_norm_eps: float
    rope_theta: float


def add_shape(out: gguf.GGUFWriter, config: Config) -> None:
    out.add_block_count(config["num_hidden_layers"])
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(config["num_attention_heads"])
    out.add_head_count_kv(config["num_key_value_heads"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(out: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    vocab: dict[str, int] = tokenizer["model"]["vocab"]
    tokens = sorted(vocab, key=lambda token: vocab[token])
    special: set[str] = {token["content"] for token in tokenizer["added_tokens"]}
    control, normal = gguf.TokenType.CONTROL, gguf.TokenType.NORMAL
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(tokens)
    out.add_token_types([control if token in special else normal for token in tokens])
    out.add_add_bos_token(False)
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(out)


def read_tensors(file: Path) -> Iterator[tuple[str, NDArray[np.float32]]]:
    data = file.read_bytes()
    body = 8 + int.from_bytes(data[:8], "little")
    index = json.loads(data[8:body])
    index.pop("__metadata__", None)
    for name, entry in index.items():
        if entry["dtype"] != "BF16":
            sys.exit(f"{name} is {entry['dtype']}, not BF16")
        start, end = entry["data_offsets"]
        halves = np.frombuffer(data[body + start : body + end], np.uint16)
        bits = halves.astype(np.uint32) << 16
        yield name, bits.view(np.float32).reshape(entry["shape"])


def add_tensors(out: gguf.GGUFWriter, folder: Path, config: Config) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {
        "q_proj": config["num_attention_heads"],
        "k_proj": config["num_key_value_heads"],
    }
    for name, tensor in read_tensors(folder / "model.safetensors"):
        # llama.cpp interleaves the rotary halves.
        if count := heads.get(name.split(".")[-2]):
            halves = tensor.reshape(count, 2, -1, tensor.shape[1])
            tensor = halves.swapaxes(1, 2).reshape(tensor.shape)
        gguf_name = names.get_name(name, [".weight"])
        if gguf_name is None:
            sys.exit(f"llama.cpp has no name for {name}")
        is_matrix = tensor.ndim == 2
        out.add_tensor(gguf_name, tensor.astype(np.float16) if is_matrix else tensor)


def convert(folder: Path, target: Path) -> None:
    config: Config = json.loads((folder / "config.json").read_bytes())
    out = gguf.GGUFWriter(target, "llama")
    add_shape(out, config)
    add_tokenizer(out, folder)
    add_tensors(out, folder, config)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    convert(Path(sys.argv[1]), Path(sys.argv[2]))
