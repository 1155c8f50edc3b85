"""The verdict on an audio projector: llama.cpp's embeddings of a sound against transformers'."""

import numpy as np
import torch
import transformers

from family_judges import LIMIT, distance, load
from image_judge import run_mtmd
from peers import sh


def spectrogram(model, sound):
    bins = model.config.audio_config.num_mel_bins
    options = {"sampling_rate": 16000, "return_tensors": "pt", "return_attention_mask": True, "padding": "longest"}
    made = transformers.WhisperFeatureExtractor(feature_size=bins)(sound, **options)
    return made.input_features, made.attention_mask


def from_spectrogram(model, sound):
    return model.model.get_audio_features(*spectrogram(model, sound), return_dict=True).pooler_output


def heard(class_name, samples, features=from_spectrogram, through="cat"):
    """A judge. features(model, sound) gives transformers' embeddings, and the projector goes `through` a filter."""

    @torch.no_grad()
    def judge(folder, path):
        swell = 1.2 + np.sin(np.arange(samples) / 900)
        sound = (np.random.default_rng(5).normal(0, 0.1, samples) * swell).astype("f4")
        want = features(load(folder, getattr(transformers, class_name)), sound)
        want = torch.cat([part.reshape(-1, part.shape[-1]) for part in want]).numpy()
        # llama.cpp aborts on a tensor that it needs in f32, and published checkpoints are in bf16.
        other, stream = path.with_name("other.gguf"), path.with_suffix(".cks")
        for recipe, limit in (
            (f"ck-cast f32 {stream}", LIMIT),
            (f"ck-cast bf16 {folder} | ck-hf --mmproj {folder} -", 0.2),
            (f"ck-cast q8_0 {stream}", 0.2),
        ):
            sh(f"{recipe} | {through} | ck-pack-gguf -o {other}")
            got = run_mtmd(other, sound, want.shape[1])
            assert got.shape == want.shape, (got.shape, want.shape)
            assert distance(got, want) < limit, recipe
        return "transformers' audio embeddings in llama.cpp"

    return judge
