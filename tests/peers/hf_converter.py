"""llama.cpp's own converter."""

from peers import PEERS


def script():
    return PEERS / "llama.cpp/convert_hf_to_gguf.py"
