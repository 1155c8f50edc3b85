"""The verdict on a projector: llama.cpp's embeddings of an image against transformers', each from the same pixels."""

import inspect
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import torch
import transformers

from family_judges import LIMIT, distance, load, logits
from peers import PEERS, sh

image_text = partial(logits, kind=transformers.AutoModelForImageTextToText)


def run_mtmd(path, media, row):
    """`media` is pixels, or a vector of sound."""
    height, width = media.shape[:2] if media.ndim == 3 else (0, len(media))
    command = [sys.executable, Path(__file__).with_name("mtmd_encode.py"), PEERS, path, width, height, row]
    done = subprocess.run(list(map(str, command)), input=media.tobytes(), capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode(errors="replace")[-1500:]
    return np.frombuffer(done.stdout, "f4").reshape(-1, row)


def pooled(_, output):
    parts = output.pooler_output
    return torch.cat([part.reshape(-1, part.shape[-1]) for part in parts])


def embeddings(width=32, height=32, gather=pooled, limit=LIMIT):
    """A judge. Give a size that neither side scales. gather(model, output) lists the rows as llama.cpp has them."""

    @torch.no_grad()
    def judge(folder, path):
        pixels = np.random.default_rng(5).integers(0, 256, (height, width, 3), "u1")
        model = load(folder, transformers.AutoModelForImageTextToText)
        inputs = transformers.AutoImageProcessor.from_pretrained(folder)(images=[pixels], return_tensors="pt")
        inputs["pixel_values"] = inputs["pixel_values"].float()
        tower = getattr(model, "model", model)
        known = inspect.signature(tower.get_image_features).parameters
        given = {"vision_feature_select_strategy": "default"} if model.config.model_type == "llama4" else {}
        given |= {name: value for name, value in inputs.items() if name in known}
        want = gather(model, tower.get_image_features(**given, return_dict=True)).numpy()
        got = run_mtmd(path, pixels, want.shape[1])
        assert got.shape == want.shape, (got.shape, want.shape)
        print(f"error {distance(got, want):.1e}")
        assert distance(got, want) < limit
        # llama.cpp aborts on a tensor that it needs in f32, and published checkpoints are in bf16.
        other = path.with_name("other.gguf")
        for recipe in (
            f"ck-cast bf16 {folder} | ck-hf --mmproj {folder} -",
            f"ck-cast q8_0 {path.with_suffix('.cks')}",
        ):
            sh(f"{recipe} | ck-pack-gguf -o {other}")
            assert distance(run_mtmd(other, pixels, want.shape[1]), want) < 0.2, recipe
        return "transformers' image embeddings in llama.cpp"

    return judge
