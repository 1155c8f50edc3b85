"""Runs tests/tools/hub.py."""

import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Hub:
    url: str
    folder: Path  # holds the log, and stands in for the user's cache and token

    @property
    def exports(self):
        """Shell words that send ck to this hub alone, with no temporary folder."""
        places = f"HF_ENDPOINT={self.url} HF_HOME={self.folder}/home TMPDIR=/absent"
        return f"unset ${{!HF_@}}; export {places} no_proxy=127.0.0.1;"

    def moved(self):
        """The bytes sent since the last call."""
        log = self.folder / "log"
        sent = sum(int(line.split()[-1]) for line in log.read_text().splitlines())
        log.write_text("")
        return sent


@contextmanager
def local_hub(repositories, *options):
    """Serves each folder as org/ITS_KEY."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "org").mkdir()
        for key, path in repositories.items():
            (folder / "org" / key).symlink_to(Path(path).resolve())
        program = Path(__file__).parents[1] / "tools/hub.py"
        command = [sys.executable, program, folder, "--log", folder / "log", *options]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                yield Hub(server.stdout.readline().strip(), folder)
            finally:
                server.kill()
