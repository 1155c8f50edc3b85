"""The projectors of the commonest models that see images."""

from tower_cases import multimodal, projector


def published_siglip(_, tensors):
    for name in list(tensors):
        tensors[name.replace("vision_tower.", "vision_tower.vision_model.")] = tensors.pop(name)


GEMMA3 = {"vision": {"vision_use_head": False}, "mm_tokens_per_image": 16, "image": {"image_seq_length": 16}}

FAMILIES = [
    projector("gemma3", multimodal("gemma3", edit=published_siglip, **GEMMA3)),
]
