"""Take the pretrained encoder from the Hugging Face Hub, and store it in four bits a weight."""

from pathlib import Path

import numpy as np

from teduo_gym.language import weights
from teduo_gym.language.encoder import LAYERS
from teduo_gym.models.loading import load_pretrained

BASE = "sentence-transformers/all-MiniLM-L12-v2"


def store_base(path: Path) -> None:
    from transformers import AutoModel

    tokenizer, model = load_pretrained(AutoModel, BASE)
    theirs = {name: tensor.numpy() for name, tensor in model.state_dict().items()}
    pieces = {
        piece: number
        for piece, number in sorted(tokenizer.get_vocab().items(), key=lambda entry: entry[1])
        if piece.isascii() and not piece.startswith("[unused")
    }
    ours = {
        "pieces": theirs["embeddings.word_embeddings.weight"][list(pieces.values())],
        "positions": theirs["embeddings.position_embeddings.weight"]
        + theirs["embeddings.token_type_embeddings.weight"][0],
    }
    norms = {"pieces": "embeddings"}
    for layer in range(LAYERS):
        prefix = f"encoder.layer.{layer}"
        norms |= {f"{layer}.mix": f"{prefix}.attention.output", f"{layer}.narrow": f"{prefix}.output"}
        for name, sources in {
            "attend": ["attention.self.query", "attention.self.key", "attention.self.value"],
            "mix": ["attention.output.dense"],
            "widen": ["intermediate.dense"],
            "narrow": ["output.dense"],
        }.items():
            for suffix, part in (("", "weight"), (".bias", "bias")):
                parts = [theirs[f"{prefix}.{source}.{part}"] for source in sources]
                ours[f"{layer}.{name}{suffix}"] = np.concatenate(parts).T
    for name, source in norms.items():
        ours[f"{name}.gain"] = theirs[f"{source}.LayerNorm.weight"]
        ours[f"{name}.shift"] = theirs[f"{source}.LayerNorm.bias"]
    notes = {"source": BASE, "license": "Apache-2.0", "pieces": list(pieces)}
    weights.save(path, ours, notes, bits=4)
