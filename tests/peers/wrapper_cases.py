"""For the modules in families/ that convert both halves of one multimodal model."""

import json

import transformers

from family_cases import Family, small
from family_judges import logits
from tower_cases import PIXELS


def text(model_type, **settings):
    return small(model_type, num_hidden_layers=1, **settings) | {"model_type": model_type}


def whole(class_name, processor=None, patch=None, **settings):
    """A `save` for any class of transformers. `patch` is what the published config.json adds."""

    def save(folder):
        kind = getattr(transformers, class_name)
        kind(kind.config_class(**json.loads(json.dumps(settings)))).save_pretrained(folder)
        (folder / "generation_config.json").unlink(missing_ok=True)
        (folder / "preprocessor_config.json").write_text(json.dumps(PIXELS | (processor or {})))
        written = json.loads((folder / "config.json").read_text())
        (folder / "config.json").write_text(json.dumps(written | (patch or {})))

    return save


def language(name, save, class_name, **options):
    def judge(folder, path):
        return logits(folder, path, getattr(transformers, class_name))

    return Family(name, save, judge, **options)
