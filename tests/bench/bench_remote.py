"""Reading a model from a hub that answers each request after 50 ms, against downloading it with curl."""

import hf_inputs
from harness import Row, time_lines
from local_hub import local_hub


def compare(line, *options, **targets):
    folder = hf_inputs.llama()
    with local_hub({"llama": folder}, "--delay", "0.05", *options) as hub:
        ours, theirs = time_lines(
            f"{hub.exports} ck-hf hf://org/llama >/dev/null",
            f"{hub.exports} curl -fsSL {hub.url}/org/llama/resolve/main/model.safetensors >/dev/null",
            runs=1,
            warm=False,
        )
    ours.megabytes = theirs.megabytes = None  # GNU time does not see the helper, which holds the most
    return Row(f"ck-hf of a remote 1.1 B model, 50 ms away, {line}", ours, "curl, weights only", theirs, **targets)


def rows():
    yield compare("at 2.5 Gbit/s", "--rate", "312e6", at_least=0.8)
    yield compare("with no limit on the rate")
