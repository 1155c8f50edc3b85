"""The real tools' verdicts on what ck-hf made of a folder: llama.cpp against transformers, and the converter."""

import json
import logging
import os
import re
import shlex
import sys
from fnmatch import fnmatch

import gguf
import numpy as np
import torch
import transformers

from hf_models import TEXT
from peers import PEERS, sh

LIMIT = 5e-3  # llama.cpp looks GELU up in a table of f16, which alone costs up to 2e-3
torch.set_num_threads(1)
os.environ["TQDM_DISABLE"] = "1"


def run_llama(path, options="", suffix="", program="llama-debug"):
    """The tokens of TEXT, and the last one's logits."""
    sh(
        f"{program} -m {path} -p {shlex.quote(TEXT)} --save-logits --logits-output-dir {path.parent} -fa off "
        f"-ctk f32 -ctv f32 -t 1 -c 512 --no-warmup -fit off {options}"
    )
    stem = path.parent / f"llamacpp-{path.stem}{suffix}"
    return torch.tensor(np.fromfile(f"{stem}-tokens.bin", "i4")).long()[None], np.fromfile(f"{stem}.bin", "f4")


def distance(got, want):
    return float(np.linalg.norm(got - np.asarray(want)) / np.linalg.norm(want))


def load(folder, kind=None):
    options = {"dtype": torch.float32, "attn_implementation": "eager", "output_loading_info": True}
    model, report = (kind or transformers.AutoModelForCausalLM).from_pretrained(folder, **options)
    assert not report["missing_keys"], report
    return model.eval()


@torch.no_grad()
def logits(folder, path, kind=None):
    tokens, got = run_llama(path)
    error = distance(got, load(folder, kind)(input_ids=tokens, use_cache=False).logits[0, -1].numpy())
    print(f"error {error:.1e}")
    assert error < LIMIT, error
    # llama.cpp aborts on a tensor that it needs in f32, or unquantized.
    quantized = path.with_name("quantized.gguf")
    sh(f"ck-cast q8_0 {path.with_suffix('.cks')} | ck-pack-gguf -o {quantized}")
    assert np.isfinite(run_llama(quantized)[1]).all()
    return "transformers' logits in llama.cpp"


def run_converter(folder, out, projector, options):
    """Without the vocabulary, which it refuses because it has not seen it before."""
    if str(PEERS / "llama.cpp") not in sys.path:
        sys.path.append(str(PEERS / "llama.cpp"))
    import conversion

    logging.disable(logging.WARNING)
    part = conversion.ModelType.MMPROJ if projector else conversion.ModelType.TEXT
    settings = conversion.ModelBase.load_hparams(folder, False)
    known = conversion.get_model_class(conversion.get_model_architecture(settings, part), mmproj=projector)
    own = {"model_arch": known.model_arch, "set_vocab": lambda self: None}
    kind = type("WithoutVocabulary", (known,), own | options.get("attributes", {}))
    kind(folder, gguf.LlamaFileType.ALL_F32, out, eager=True, **options.get("arguments", {})).write()


def keys_of(path):
    """A list of u32 counts as one of i32, since llama.cpp takes either."""
    types = dict(line.split("\t")[:2] for line in sh(f"ck-list --meta {path}").decode().splitlines())
    return {
        key: (types[key].replace("u32[", "i32["), value)
        for key, value in json.loads(sh(f"ck-list --json {path}"))["metadata"].items()
        if key == "general.architecture" or not re.match(r"(general|tokenizer)\.", key)
    }


def differences(ours, theirs, keys_too):
    """The names of the tensors, and of the converter's keys, that differ by more than exp's last bits."""
    mine, peer = ({t.name: t.data for t in gguf.GGUFReader(path).tensors} for path in (ours, theirs))
    for name in sorted(mine.keys() | peer.keys()):
        a, b = mine.get(name), peer.get(name)
        if a is None or b is None or a.shape != b.shape or not np.allclose(a.astype(b.dtype), b, rtol=3e-7, atol=0):
            yield name
    if keys_too:
        own = keys_of(ours)
        yield from (key for key, value in keys_of(theirs).items() if own.get(key) != value)


def converter(family, folder, path):
    """None if the converter fails on a model that has another judge."""
    theirs = path.with_name("theirs.gguf")
    try:
        run_converter(folder, theirs, "--mmproj" in family.flags, family.converter_options)
    except Exception as error:
        if family.judge is None:
            raise
        print(f"the converter fails: {error!r}")
        return None
    found = differences(path, theirs, keys_too=family.judge is None or "--mmproj" in family.flags)
    unexplained = [name for name in found if not any(fnmatch(name, glob) for glob in family.unlike)]
    assert not unexplained, f"these differ from the converter's, in {theirs}: {unexplained}"
    return "the result of llama.cpp's converter" + (f", but for {' '.join(family.unlike)}" if family.unlike else "")
