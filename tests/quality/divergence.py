"""A model's KL divergence from its unquantized self, by llama-perplexity. Results are kept under the file's digest."""

import gzip
import hashlib
import json
import os
import re
import tempfile
from pathlib import Path

from peers import PEERS, model_folder, sh

DATA = Path(os.environ.get("CK_QUALITY_DATA", PEERS.parent / "quality"))
THREADS = int(os.environ.get("CK_QUALITY_THREADS", len(os.sched_getaffinity(0))))
CONTEXT = 256
CHUNKS = int(os.environ.get("CK_QUALITY_CHUNKS", "16"))  # llama-perplexity scores the second half of each

# Debian's package, and a file in it. No package is in both lists.
CALIBRATION = [
    ("fortunes", "usr/share/games/fortunes/people"),
    ("fortunes", "usr/share/games/fortunes/science"),
    ("perl-doc", "usr/share/perl/*/pod/perlintro.pod"),
    ("python3-requests", "usr/lib/python3/dist-packages/requests/sessions.py"),
]
TRIAL = [
    ("jargon-text", "usr/share/doc/jargon-text/jargon.txt.gz"),
    ("debian-faq", "usr/share/doc/debian/FAQ/debian-faq.en.txt.gz"),
    ("fortunes-min", "usr/share/games/fortunes/literature"),
    ("python3-yaml", "usr/lib/python3/dist-packages/yaml/scanner.py"),
]


def digest(path):
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:20]


def kept(name, make):
    """DATA/name, which make(path) writes on first use."""
    path = DATA / name
    if not path.exists():
        DATA.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=DATA) as folder:
            make(Path(folder, name))
            Path(folder, name).rename(path)
    return path


def packaged_text(package, pattern):
    def unpack(path):
        sh(f"apt-get download -qq {package} && dpkg-deb -x ./*.deb {path}", cwd=path.parent)

    path = next(kept(package, unpack).glob(pattern))
    text = (gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()).decode(errors="ignore")
    return re.sub(r"[^\S\n]+", " ", text)  # or indentation would be most of the tokens


def passages(name, sources, count):
    """`count` passages of about a chunk each, evenly spaced in each source, which take turns."""

    def write(path):
        texts, each = [packaged_text(*source) for source in sources], -(-count // len(sources))
        starts = [(text, len(text) * (k + 1) // (each + 1)) for k in range(each) for text in texts]
        path.write_text("\n\n".join(text[start : start + 4 * CONTEXT] for text, start in starts))

    return kept(f"{name}-{count}.txt", write)


class Model:
    def __init__(self, repository):
        self.name = repository.split("/")[1]
        self.file = kept(
            f"{self.name}.gguf",
            lambda path: sh(f"ck-hf {model_folder(repository)} | ck-cast f32 | ck-pack-gguf -o {path}"),
        )
        self.imatrix = kept(f"{self.name}.imatrix.gguf", self.calibrate)
        self.logits = kept(f"{self.name}.{CHUNKS}.logits", self.save_logits)

    def calibrate(self, path):
        text = passages("calibration", CALIBRATION, 24)
        sh(f"llama-imatrix -m {self.file} -f {text} -c {CONTEXT} --no-ppl -t {THREADS} -o {path}")

    def perplexity(self, file, options):
        return sh(f"llama-perplexity -m {file} -c {CONTEXT} -b {CONTEXT} --no-warmup -t {THREADS} {options} 2>&1")

    def save_logits(self, path):
        text = passages("trial", TRIAL, CHUNKS)
        self.perplexity(self.file, f"-f {text} --chunks {CHUNKS} --kl-divergence-base {path}")

    def divergence(self, file):
        """The mean, and its standard error."""

        def measure(path):
            log = self.perplexity(file, f"--kl-divergence --kl-divergence-base {self.logits}").decode(errors="replace")
            path.write_text(json.dumps([float(x) for x in re.search(r"Mean +KLD: +(\S+) ± +(\S+)", log).groups()]))

        return json.loads(kept(f"{self.name}.{CHUNKS}.{digest(file)}.json", measure).read_text())
