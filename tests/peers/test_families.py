"""Every family of ck-hf, on the tiny models that the modules in families/ describe.

Each has a record in tests/fixtures/families: the model without its values, and a summary of what ck-hf makes of it.
Here the real tools judge that result, and `make test` then holds ck-hf to the record without them. With CK_RECORD=1
the records are written anew, each only if it passes.
"""

import importlib
import json
import os
import re
from fnmatch import fnmatch
from pathlib import Path

import pytest
import transformers
from safetensors.torch import load_file

from family_judges import converter
from peers import BUILD, ROOT, run, sh

RECORDS = ROOT / "tests/fixtures/families"
TOOLS = ROOT / "tests/tools"
FAMILIES = [
    family
    for module in sorted((Path(__file__).parent / "families").glob("*.py"))
    for family in importlib.import_module(f"families.{module.stem}").FAMILIES
]
INPUT = re.compile(r"(flags|file|link|weights|tensor) ")


def tensor_line(name, tensor):
    if not tensor.is_floating_point():
        kind = f"{'l' if tensor.element_size() == 8 else 'i'}{int(tensor.max()) + 1}"
    else:
        is_gain = tensor.squeeze().ndim <= 1 and "bias" not in name or re.search(r"norm\.weight$|running_var$", name)
        kind = "g" if is_gain else "w"
    return " ".join(["tensor", name, kind, *map(str, tensor.shape)])


def describe(family, folder):
    folder.mkdir()
    family.save(folder)
    yield from [f"flags {family.flags}"] if family.flags else []
    yield from (f"link {name} {path}" for name, path in family.links.items())
    for path in sorted(folder.rglob("*.json")):
        yield f"file {path.relative_to(folder)} {json.dumps(json.loads(path.read_text()))}"
    for path in sorted(folder.rglob("*.safetensors")):
        yield f"weights {path.relative_to(folder)}"
        yield from (tensor_line(name, tensor) for name, tensor in sorted(load_file(path).items()))


def lost_on_the_way_back(family, folder, stream):
    rows = [line.split("\t") for line in sh(f"ck-hf --explain {family.flags} {folder}").decode().splitlines()]
    aside = [re.sub(r"\.\d+\.", ".N.", row[1]) for row in rows if row[2] in ("dropped", "left out", "-")]
    sh(f"ck-to-hf {folder} {stream} -o back.cks")
    lost = run(f"ck-diff {folder} back.cks | {TOOLS}/unequal").stdout.decode().split()
    assert [
        item
        for item in lost
        if item.removeprefix("missing:") not in aside and not any(fnmatch(item, f"*:{glob}") for glob in family.lost)
    ] == []
    return [f"lost {' '.join(lost)}"] if lost else []


@pytest.mark.usefixtures("in_scratch_folder")
@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.name)
def test_family(family, tmp_path):
    record, recording = RECORDS / f"{family.name}.txt", os.environ.get("CK_RECORD")
    folder, stream, packed = tmp_path / "model", tmp_path / "ours.cks", tmp_path / "ours.gguf"
    if recording:
        inputs = list(describe(family, tmp_path / "saved"))
    else:
        inputs = [line for line in record.read_text().splitlines() if INPUT.match(line)]
    (tmp_path / "record").write_text("\n".join(inputs) + "\n")
    sh(f"sed -i 's|^link [^ ]* |&{os.path.relpath(RECORDS, tmp_path)}/|' record")
    sh(f"{BUILD}/tests/tools/unfold record {folder}")
    sh(f"ck-hf {family.flags} {folder} -o {stream} && ck-cast f32 {stream} | ck-pack-gguf -o {packed}")
    verdicts = [family.judge and family.judge(folder, packed), converter(family, folder, packed)]
    results = sh(f"{TOOLS}/summary {stream}").decode().splitlines() + lost_on_the_way_back(family, folder, stream)
    if recording:
        heading = f"# Written by tests/peers/test_families.py. Gave {', and '.join(filter(None, verdicts))}."
        record.write_text("\n".join([heading, *inputs, *results]) + "\n")
    assert record.read_text().splitlines()[1:] == inputs + results


def test_every_record_is_judged():
    assert sorted(path.stem for path in RECORDS.glob("*.txt")) == sorted(family.name for family in FAMILIES)


def class_default(config, name):
    """A list of the value, which is empty if the class has no such setting."""
    rope = getattr(config, "rope_parameters", None) or {}
    for holder in (rope.get("full_attention", rope) or {}, config.to_dict()):
        if name in holder:
            return [holder[name]]
    return [getattr(config, name)] if name in config.attribute_map else []


def test_defaults_are_the_classes(tmp_path):
    """--explain shows the defaults that a config of nothing but model_type takes."""
    wrong, compared = [], 0
    for model_type in {line.split("\t")[1] for line in sh("ck-hf --list").decode().splitlines()}:
        (tmp_path / "config.json").write_text(json.dumps({"model_type": model_type}))
        done = run(f"ck-hf --explain {tmp_path}")
        if done.returncode or model_type not in transformers.CONFIG_MAPPING:
            continue  # the file needs some setting stated, or transformers has no such class
        config = transformers.AutoConfig.for_model(model_type)
        for kind, name, text, _ in (line.split("\t") for line in done.stdout.decode().splitlines()):
            for want in class_default(config, name) if kind == "default" and text != "null" else []:
                compared += 1
                if want is not None and want != (text if isinstance(want, str) else pytest.approx(json.loads(text))):
                    wrong.append(f"{model_type}: {name} is {text}, not {want}")
    assert wrong == []
    assert compared > 100
