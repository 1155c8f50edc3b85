"""Remote input, beside huggingface_hub's own client."""

import json
import struct
from pathlib import Path

import pytest
from huggingface_hub import HfApi
from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError, RevisionNotFoundError

from local_hub import local_hub
from peers import model_folder, sh

pytestmark = pytest.mark.usefixtures("in_scratch_folder")

LLAMA = Path(__file__).parents[1] / "fixtures/hf/llama"


def test_the_real_client_takes_the_test_hub_and_ck_reads_its_cache():
    with local_hub({"llama": LLAMA, "gated": LLAMA}, "--page", "3", "--fail", "/resolve/", "429", "1") as hub:
        api = HfApi(endpoint=hub.url, token=False)
        cache = hub.folder / "home/hub"
        assert api.list_repo_files("org/llama") == sorted(file.name for file in LLAMA.iterdir())
        snapshot = api.snapshot_download("org/llama", cache_dir=cache)
        sh(f"diff -r {snapshot} {LLAMA}")
        with pytest.raises(GatedRepoError):
            api.hf_hub_download("org/gated", "config.json", cache_dir=cache)
        with pytest.raises(RepositoryNotFoundError):
            api.model_info("org/absent")
        with pytest.raises(RevisionNotFoundError):
            api.model_info("org/llama", revision="v9")
        hub.moved()
        sh(f"{hub.exports} ck-hf {LLAMA} -o want && HF_HUB_OFFLINE=1 ck-hf hf://org/llama | cmp - want")
        assert hub.moved() == 0


def test_listing_2_gb_moves_under_2_mb():
    Path("large").mkdir()
    size, count = 2 << 20, 1024
    header = {
        f"w{i}": {"dtype": "U8", "shape": [size], "data_offsets": [i * size, (i + 1) * size]} for i in range(count)
    }
    text = json.dumps(header).encode()
    with open("large/model.safetensors", "wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        file.truncate(file.tell() + size * count)
    with local_hub({"large": "large"}) as hub:
        sh(f"{hub.exports} ck-list hf://org/large | cmp - <(ck-list large)")
        assert hub.moved() < 2e6


CONVERT = "ck-cast q8_0 | ck-pack-gguf | cksum"


def test_converting_reads_the_folder_once_in_little_memory():
    folder = Path(model_folder("openai-community/gpt2"))
    want = sh(f"ck-hf {folder} | {CONVERT}")
    # The limit is on writable memory, and holds for each process, the helper too.
    with local_hub({"gpt2": folder}) as hub:
        assert sh(f"{hub.exports} (ulimit -d 125000; ck-hf -j2 hf://org/gpt2) | {CONVERT}") == want
        assert hub.moved() < 1.05 * (folder / "model.safetensors").stat().st_size


def test_gpt2_converts_by_name():
    want = sh(f"ck-hf {model_folder('openai-community/gpt2')} | {CONVERT}")
    assert sh(f"HF_HUB_CACHE=$PWD/empty ck-hf hf://openai-community/gpt2 | {CONVERT}") == want
