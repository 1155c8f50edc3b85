"""mtmd_encode.py PEERS PROJECTOR WIDTH HEIGHT ROW: prints, as f32, the embeddings that llama.cpp gives an image.

The image is RGB bytes on stdin, and ROW is the length of one embedding. With a HEIGHT of 0, stdin has WIDTH samples of
sound, in f32. This is a program of its own, since ggml aborts on a file that it cannot run.
"""

import ctypes
import sys
from ctypes import c_bool, c_char_p, c_int, c_size_t, c_void_p

TEXT_CHUNK, NO_FLASH_ATTENTION = 0, 0


def structure(*fields):
    """The first members of a C struct, and room for the rest."""
    return type("Struct", (ctypes.Structure,), {"_fields_": [*fields, ("rest", ctypes.c_uint8 * 256)]})


ModelParams = structure(("lists", c_void_p * 2), ("modes", c_int * 5), ("hooks", c_void_p * 4), ("vocab_only", c_bool))
ContextParams = structure(
    ("use_gpu", c_bool),
    ("device", c_void_p),
    ("print_timings", c_bool),
    ("n_threads", c_int),
    ("markers", c_char_p * 2),
    ("flash_attn_type", c_int),
    ("warmup", c_bool),
)
InputText = structure(("text", c_char_p), ("text_len", c_size_t), ("add_special", c_bool), ("parse_special", c_bool))


def main(peers, projector, width, height, row):
    library = ctypes.CDLL(f"{peers}/build/bin/libmtmd.so")

    def call(name, *arguments, gives=c_void_p):
        function = getattr(library, name)
        function.restype = gives
        result = function(*arguments)
        assert result or gives is not c_void_p, f"{name} failed"
        return c_void_p(result) if gives is c_void_p else result

    # Any vocabulary serves, for the text that goes around the image.
    options = call("llama_model_default_params", gives=ModelParams)
    options.vocab_only = True
    model = call("llama_model_load_from_file", f"{peers}/llama.cpp/models/ggml-vocab-phi-3.gguf".encode(), options)
    options = call("mtmd_context_params_default", gives=ContextParams)
    options.use_gpu, options.n_threads, options.flash_attn_type, options.warmup = False, 1, NO_FLASH_ATTENTION, False
    context = call("mtmd_init_from_file", projector.encode(), model, options)

    marker, chunks = call("mtmd_default_marker", gives=c_char_p), call("mtmd_input_chunks_init")
    maker = ("mtmd_bitmap_init", width, height) if height else ("mtmd_bitmap_init_from_audio", c_size_t(width))
    prompt, image = InputText(marker, len(marker)), call(*maker, sys.stdin.buffer.read())
    assert not call("mtmd_tokenize", context, chunks, *map(ctypes.byref, (prompt, image)), c_size_t(1), gives=c_int)
    for i in range(call("mtmd_input_chunks_size", chunks, gives=c_size_t)):
        chunk = call("mtmd_input_chunks_get", chunks, c_size_t(i))
        if call("mtmd_input_chunk_get_type", chunk, gives=c_int) != TEXT_CHUNK:
            assert not call("mtmd_encode_chunk", context, chunk, gives=c_int)
            size = 4 * row * call("mtmd_input_chunk_get_n_tokens", chunk, gives=c_size_t)
            sys.stdout.buffer.write(ctypes.string_at(call("mtmd_get_output_embd", context), size))


if __name__ == "__main__":
    main(*sys.argv[1:3], *map(int, sys.argv[3:]))
