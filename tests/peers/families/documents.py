"""Vision projectors from Command A Vision to MiniCPM, and the language models beside them."""

import json

from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

from image_judge import embeddings
from tower_cases import TOWER, projector
from wrapper_cases import language, text, whole

SIZES = ("hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads", "patch_size")
PLAIN = {key: TOWER[key] for key in SIZES} | {"num_hidden_layers": 3}  # the fewest that the converter takes
SIGLIP = PLAIN | {"image_size": 32, "layer_norm_eps": 1e-6, "model_type": "siglip_vision_model"}
HEADLESS = SIGLIP | {"vision_use_head": False}
SQUARE = {"size": {"height": 32, "width": 32}}
AREAS = {"patch_size": 4, "min_pixels": 640, "max_pixels": 10000, "size": {"shortest_edge": 640, "longest_edge": 10000}}
ROPE = {"rope_type": "default", "rope_theta": 500.0}
QFORMER = {"intermediate_size": 48, "num_hidden_layers": 1, "cross_attention_frequency": 1}
COHERE2 = text("cohere2", head_dim=16, layer_types=["sliding_attention"], sliding_window=24)
QWEN3_5 = text("qwen3_5_text", head_dim=64, linear_key_head_dim=16, linear_value_head_dim=16) | {
    "num_hidden_layers": 2,
    "layer_types": ["linear_attention", "full_attention"],
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
}


def published_siglip(tower="vision_tower."):
    """The converter knows SigLIP only under the names with which it is published."""

    def modify_tensors(self, tensor, name, layer):
        return super(type(self), self).modify_tensors(tensor, name.replace(tower, f"{tower}vision_model."), layer)

    return {"attributes": {"modify_tensors": modify_tensors}}


def processor(kind, **settings):
    return {"image_processor_type": f"{kind}ImageProcessor"} | settings


def minicpm(class_name, mode, **settings):
    return whole(
        f"{class_name}ForConditionalGeneration",
        processor("MiniCPMV4_6", downsample_mode=mode, scale_resolution=48, max_slice_nums=5, patch_size=4),
        text_config=QWEN3_5 | settings,
        vision_config=PLAIN | {"image_size": 280, "insert_layer_id": 1},
        insert_layer_id=1,
        downsample_mode=mode,
    )


def minicpm_with_separators(folder):
    minicpm("MiniCPMV4_7", "16x")(folder)
    words = {"a": 0, "b": 1, "Ċ": 2, "c": 3}
    tokenizer = Tokenizer(models.BPE(words, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.add_special_tokens(["<image>", "</image>", "<other>", "<slice>", "</slice>"])
    PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(folder)


def flat(save, **published):
    """As published, with the language model's settings at the top and its rope in the older dialect."""

    def flattened(folder):
        save(folder)
        outer = json.loads((folder / "config.json").read_text())
        inner = outer.pop("text_config")
        rope = inner.pop("rope_parameters")
        older = {"rope_theta": rope.pop("rope_theta"), "rope_scaling": rope}
        (folder / "config.json").write_text(json.dumps(inner | outer | older | published))

    return flattened


def inkling(class_name, text_type):
    tower = PLAIN | {"posemb_grid_size": 5, "projection_hidden_dim": 48, "text_hidden_size": 64}
    inner = text(text_type, dense_intermediate_size=32, unpadded_vocab_size=320)
    return whole(
        class_name,
        processor("Inkling2", size={"height": 8, "width": 8}),
        text_config=inner,
        vision_config=tower | {"projector_bias": True},
    )


COMMAND = whole(
    "Cohere2VisionForConditionalGeneration",
    processor("Cohere2Vision", max_patches=5, **SQUARE),
    text_config=COHERE2 | {"logit_scale": 1.0},  # which this class alone forgets to apply
    vision_config=HEADLESS,
    alignment_intermediate_size=80,
)
AYA = whole("AyaVisionForConditionalGeneration", text_config=COHERE2, vision_config=HEADLESS)
JANUS = whole(
    "JanusForConditionalGeneration",
    processor("Janus", **SQUARE),
    text_config=text("llama"),
    vision_config={key: SIGLIP[key] for key in (*SIZES, "image_size") if key != "intermediate_size"}
    | {"mlp_ratio": 1.5, "projection_dim": 64},
    vq_config={"base_channels": 32, "latent_channels": 32, "channel_multiplier": [1], "num_res_blocks": 1}
    | {"num_embeddings": 8, "projection_dim": 64, "image_token_embed_dim": 64},
)
PADDLE = whole(
    "PaddleOCRVLForConditionalGeneration",
    processor("PaddleOCRVL", **AREAS),
    text_config=text("paddleocr_vl_text", rope_parameters=ROPE | {"mrope_section": [4, 6, 6]}),
    vision_config=PLAIN | {"image_size": 32, "architectures": ["PaddleOCRVisionModel"]},
)
XDROPE = {"rope_type": "dynamic", "rope_theta": 2e4, "alpha": 900.0, "factor": 1.0, "mrope_section": [4, 4, 4, 4]}
HUNYUAN = whole(
    "HunYuanVLForConditionalGeneration",
    AREAS,
    text_config=text("hunyuan_vl_text", rope_parameters=XDROPE),
    vision_config=PLAIN | {"max_image_size": 32, "num_key_value_heads": 3, "out_hidden_size": 64},
)
LFM3 = whole(
    "Lfm3VlForConditionalGeneration",
    processor("Qwen2VL", resample=2, **AREAS),
    patch={"projector_layer_norm_eps": 1e-6, "downsample_factor": 2},
    text_config=text("lfm3") | {"num_hidden_layers": 2, "layer_types": ["conv", "full_attention"]},
    vision_config=PLAIN | {"num_key_value_heads": 1, "layer_types": ["conv", "full_attention", "conv"]},
    projector_hidden_size=48,
)
GRANITE = whole(
    "Granite4VisionForConditionalGeneration",
    text_config=text("granite4_vision_text") | {"num_hidden_layers": 6},
    vision_config=HEADLESS | {"hidden_size": 128, "num_attention_heads": 4, "num_hidden_layers": 6},
    qformer_config=QFORMER,
    downsample_rate="2/4",
    deepstack_layer_map=[[-2, 5], [-1, 0]],
    spatial_target_layers=[1, 2, 3, 4],
    image_grid_pinpoints=[[32, 64], [96, 32]],
    vision_feature_select_strategy="full",
)
MINIMAX = whole(
    "MiniMaxM3SparseForConditionalGeneration",
    processor("MiniMaxM3VL", patch_size=4, size=AREAS["size"]),
    text_config=text("minimax_m3_vl_text", dense_intermediate_size=32, shared_intermediate_size=32),
    vision_config=PLAIN | {"hidden_size": 160, "num_attention_heads": 2, "intermediate_size": 96, "image_size": 32},
    projector_hidden_size=48,
    merged_hidden_size=256,
)
MINICPM = minicpm("MiniCPMV4_6", "16x")
GEMMA = whole(
    "EmbeddingGemma2Model",
    text_config=text("embedding_gemma2_text", global_head_dim=32, hidden_size_per_layer_input=16),
    vision_config=PLAIN
    | {"model_type": "gemma4_vision", "num_key_value_heads": 3, "head_dim": 32}
    | {"position_embedding_size": 16},
)

FAMILIES = [
    projector("cohere2_vision", COMMAND, embeddings(), converter_options=published_siglip()),
    projector("janus", JANUS, embeddings()),
    projector("paddleocr_vl", PADDLE, embeddings()),
    projector("hunyuan_vl", HUNYUAN),
    projector("lfm3_vl", LFM3, embeddings(48, 32)),
    projector("granite4_vision", GRANITE, converter_options=published_siglip()),
    projector("minimax_m3_vl", MINIMAX, embeddings(48, 32)),
    projector("minicpmv4_6", MINICPM, embeddings(48, 48)),
    projector("minicpmv4_7", minicpm_with_separators, lost=("*.embed_tokens.weight",)),
    projector("minicpm_ocr", minicpm("MiniCPMOcr", "4x")),
    projector("inkling2", inkling("Inkling2ForConditionalGeneration", "inkling2_text"), embeddings(48, 32)),
    projector("inkling2_loop", inkling("Inkling2LoopForConditionalGeneration", "inkling2_loop_text")),
    projector("embedding_gemma2", GEMMA),
    language("cohere2_vision", COMMAND, "Cohere2VisionForConditionalGeneration"),
    language("aya_vision", AYA, "AyaVisionForConditionalGeneration"),
    language("janus", JANUS, "JanusForConditionalGeneration"),
    language("paddleocr_vl", PADDLE, "PaddleOCRVLForConditionalGeneration"),
    language("hunyuan_vl", HUNYUAN, "HunYuanVLForConditionalGeneration"),
    language("paddleocr_vl-published", flat(PADDLE), "PaddleOCRVLForConditionalGeneration"),
    language(
        "hunyuan_vl-published",
        flat(HUNYUAN, rope_scaling={"type": "xdrope", "alpha": 900.0, "factor": 1.0, "xdrope_section": [4, 4, 4, 4]}),
        "HunYuanVLForConditionalGeneration",
    ),
    language("lfm3_vl", LFM3, "Lfm3VlForConditionalGeneration"),
    language("granite4_vision", GRANITE, "Granite4VisionForConditionalGeneration"),
    language("minicpmv4_6", MINICPM, "MiniCPMV4_6ForConditionalGeneration"),
    language("minicpmv4_7", minicpm("MiniCPMV4_7", "16x"), "MiniCPMV4_7ForConditionalGeneration"),
]
