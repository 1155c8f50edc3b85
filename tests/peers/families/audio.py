"""Projectors that hear, and the language models beside them."""

from functools import partial

import gguf
import numpy as np
import transformers
from transformers.models.whisper.modeling_whisper import sinusoids

from sound_judge import heard, spectrogram
from tower_cases import TOWER, projector
from wrapper_cases import language, text, whole

# The converter finds the names of a projector's numbered tensors only in a tower of three layers or more.
WHISPER = {"d_model": 32, "encoder_ffn_dim": 128, "encoder_layers": 3, "encoder_attention_heads": 2, "num_mel_bins": 20}
ENCODER = {"hidden_size": 32, "intermediate_size": 128, "num_hidden_layers": 3, "num_attention_heads": 2}
ENCODER |= {"num_mel_bins": 20}
QFORMER = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4}
QFORMER |= {"cross_attention_frequency": 1, "encoder_hidden_size": 32}
CONFORMER = {"hidden_dim": 32, "num_layers": 2, "num_heads": 2, "dim_head": 16, "input_dim": 20, "output_dim": 11}
CONFORMER |= {"feedforward_mult": 3, "context_size": 9, "max_pos_emb": 13, "conv_kernel_size": 5}
STAGES = {"depths": [1, 2], "downsampling_ratios": [3]}
SPARK = {"patch_sizes": [4, 3], "hidden_sizes": [16, 40], "depths": [2, 1], "num_hidden_layers": 2, "mlp_ratio": 3.0}


def positions(_folder, path):
    table = next(t.data for t in gguf.GGUFReader(path).tensors if t.name == "a.position_embd.weight")
    np.testing.assert_allclose(table, sinusoids(*table.shape), atol=5e-4)
    return "transformers' sinusoids"


def qwen2_features(model, sound):
    inner = model.model
    return inner.multi_modal_projector(inner.audio_tower(spectrogram(model, sound)[0]).last_hidden_state)


def vibevoice_features(model, sound):
    model.config.acoustic_tokenizer_encoder_config.vae_std = 0.0  # llama.cpp adds no noise
    extractor = transformers.VibeVoiceAcousticTokenizerFeatureExtractor()
    samples = extractor(sound, sampling_rate=24000, return_tensors="pt", pad_to_multiple_of=3).input_values
    return model.model.get_audio_features(samples, return_dict=True).pooler_output


def omni(class_name, text_config, audio, vision, patch=None):
    thinker = {"text_config": text_config, "audio_config": WHISPER | {"output_dim": 64} | audio}
    thinker["vision_config"] = {key: TOWER[key] for key in TOWER if key != "image_size"} | vision
    return whole(class_name, patch=patch, thinker_config=thinker, enable_audio_output=False)


def show_qwen3_omni_tower(item):
    """The converter loses the vision tower unless it is shown without `thinker.`."""
    name = item[0].removeprefix("thinker.")
    return (name, item[1]) if name.startswith(("visual.", "audio_tower.")) else None


def sections(*pairs):
    return {"rope_type": "default", "rope_theta": 500.0, "mrope_section": list(pairs)}


granite = partial(whole, text_config=text("granite"), window_size=6, downsample_rate=2, has_lora_adapter=False)
GRANITE = granite("GraniteSpeechForConditionalGeneration", encoder_config=CONFORMER, projector_config=QFORMER)
QWEN2 = text("qwen2")
FLAMINGO = whole("AudioFlamingo3ForConditionalGeneration", text_config=QWEN2, audio_config=ENCODER)
VIBEVOICE = whole(
    "VibeVoiceAsrForConditionalGeneration",
    text_config=QWEN2,
    acoustic_tokenizer_encoder_config=STAGES | {"hidden_size": 24},
    semantic_tokenizer_encoder_config=STAGES | {"hidden_size": 40},
)
QWEN2_5_OMNI = omni(
    "Qwen2_5OmniForConditionalGeneration",
    text("qwen2_5_omni_text", rms_norm_eps=1e-6, rope_parameters=sections(2, 3, 3), tie_word_embeddings=False),
    {},
    {"fullatt_block_indexes": [1]},
    patch={"architectures": ["Qwen2_5OmniModel"]},
)
# The converter takes the language model's epsilon for the vision tower's, which is always 1e-6.
QWEN3_OMNI = omni(
    "Qwen3OmniMoeForConditionalGeneration",
    text("qwen3_omni_moe_text", rms_norm_eps=1e-6, head_dim=16, rope_parameters=sections(3, 3, 2)),
    {"downsample_hidden_size": 6},
    {"deepstack_visual_indexes": [1], "num_position_embeddings": 36},
)
TABLE = ("a.position_embd.weight",)  # which the converter works out in f32, so that its last places differ

FAMILIES = [
    projector(
        "qwen2_audio",
        whole("Qwen2AudioForConditionalGeneration", text_config=QWEN2, audio_config=WHISPER),
        heard("Qwen2AudioForConditionalGeneration", 480000, qwen2_features),
    ),
    projector("voxtral", whole("VoxtralForConditionalGeneration", text_config=text("llama"), audio_config=ENCODER)),
    projector("audioflamingo3", FLAMINGO, heard("AudioFlamingo3ForConditionalGeneration", 480000)),
    projector("qwen2_5_omni", QWEN2_5_OMNI, positions, unlike=TABLE),
    projector(
        "qwen3_omni_moe",
        QWEN3_OMNI,
        heard("Qwen3OmniMoeThinkerForConditionalGeneration", 64000, through="ck-select --exclude 'v.deepstack.*'"),
        unlike=TABLE,
        converter_options={"attributes": {"filter_tensors": staticmethod(show_qwen3_omni_tower)}},
    ),
    projector("granite_speech", GRANITE),
    projector(
        "granite_speech_plus",
        granite(
            "GraniteSpeechPlusForConditionalGeneration",
            encoder_config=CONFORMER | {"cat_hidden_layers": [1]},
            projector_config=QFORMER | {"encoder_hidden_size": 64},
        ),
    ),
    projector(
        "voxtral_realtime",
        whole(
            "VoxtralRealtimeForConditionalGeneration",
            text_config=text("voxtral_realtime_text"),
            audio_config=ENCODER
            | {"head_dim": 24, "sliding_window": 70, "rope_parameters": {"rope_type": "default", "rope_theta": 1e6}},
            downsample_factor=3,
        ),
    ),
    projector("vibevoice_asr", VIBEVOICE, heard("VibeVoiceAsrForConditionalGeneration", 720, vibevoice_features)),
    projector(
        "muse_spark",
        whole(
            "MuseSparkForConditionalGeneration",
            text_config=text("muse_spark_text", moe_hidden_size=32),
            vision_config={key: TOWER[key] for key in ("hidden_size", "intermediate_size", "num_hidden_layers")}
            | {"num_attention_heads": 3, "patch_size": 4, "pos_emb_height": 5, "pos_emb_width": 5},
            audio_config=SPARK | {"conv_kernel_size": 5, "out_hidden_size": 64},
            out_hidden_size=384,
            projector_hidden_size=48,
        ),
        lost=("*.patch_embedding.weight",),  # its frames are added up
    ),
    language("granite_speech", GRANITE, "GraniteSpeechForConditionalGeneration"),
    language("audioflamingo3", FLAMINGO, "AudioFlamingo3ForConditionalGeneration"),
    language("vibevoice_asr", VIBEVOICE, "VibeVoiceAsrForConditionalGeneration"),
    language("qwen2_5_omni", QWEN2_5_OMNI, "Qwen2_5OmniThinkerForConditionalGeneration"),
    language("qwen3_omni_moe", QWEN3_OMNI, "Qwen3OmniMoeThinkerForConditionalGeneration"),
]
