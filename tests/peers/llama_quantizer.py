"""llama-quantize itself, run many times for one building of ggml's codebook tables, which takes seconds.

A server process builds the tables, and forks for each command line, which may then exit or abort as it likes."""

import ctypes
import functools
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile

from peers import PEERS, ggml, ggml_type


@functools.cache
def server():
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # so that it is safe to fork
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen([sys.executable, __file__], **pipes, env=one_thread, text=True)


def try_llama_quantize(arguments, folder):
    """The exit status, and all that was printed."""
    print(json.dumps([shlex.split(arguments), str(folder)]), file=server().stdin, flush=True)
    return json.loads(server().stdout.readline())


def llama_quantize(arguments, folder):
    status, log = try_llama_quantize(arguments, folder)
    assert status == 0, f"llama-quantize {arguments}: exit {status}: {log[-2000:]}"
    return log


def run_forked(main, words, folder):
    with tempfile.TemporaryFile() as log:
        child = os.fork()
        if not child:
            os.chdir(folder)
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)
            argv = [word.encode() for word in ["llama-quantize", *words]]
            os._exit(main(len(argv), (ctypes.c_char_p * (len(argv) + 1))(*argv, None)))
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        log.seek(0)
        return status, log.read().decode(errors="replace")


def serve():
    main = ctypes.CDLL(str(PEERS / "build/bin/libllama-quantize-impl.so"))["_Z14llama_quantizeiPPc"]
    for line in sys.stdin:
        if re.search("iq[123]", line, re.IGNORECASE):
            for name in "iq1_s", "iq2_xxs", "iq2_xs", "iq2_s", "iq3_xxs", "iq3_s":
                ggml().ggml_quantize_init(ggml_type(name))  # does nothing the second time
        print(json.dumps(run_forked(main, *json.loads(line))), flush=True)


if __name__ == "__main__":
    serve()
