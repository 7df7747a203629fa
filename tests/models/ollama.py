"""A real Ollama with the smallest model imported. Import the `ollama` fixture to use it."""

import asyncio
import os
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest

from tests.support import SMALLEST_MODEL, free_port, wait_until
from toolrouter.models.engine.process import obtain
from toolrouter.models.engine.table import named

NAME = "smollm2:135m"
# Ollama's own guess at a template varies by release. This one also lists offered tools.
MODELFILE = '''FROM {file}
TEMPLATE """{{{{ if .Tools }}}}<|im_start|>system
Tools: {{{{ .Tools }}}}<|im_end|>
{{{{ end }}}}{{{{ range .Messages }}}}<|im_start|>{{{{ .Role }}}}
{{{{ .Content }}}}<|im_end|>
{{{{ end }}}}<|im_start|>assistant
"""
PARAMETER num_thread 1
'''


def smallest_gguf():
    with ThreadPoolExecutor(1) as thread:  # This thread may have an event loop already.
        return thread.submit(asyncio.run, obtain(named(SMALLEST_MODEL))).result()


def answers(url):
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False, timeout=30).is_success


@pytest.fixture(scope="session")
def ollama(tmp_path_factory):
    """Gives (address, model name)."""
    program = shutil.which("ollama")
    if not program:
        pytest.skip("ollama is not on PATH")
    home, url = tmp_path_factory.mktemp("ollama"), f"http://127.0.0.1:{free_port()}"
    (home / "Modelfile").write_text(MODELFILE.format(file=smallest_gguf()))
    own = {"HOME": str(home), "OLLAMA_MODELS": str(home / "models"), "OLLAMA_HOST": url}
    env = os.environ | own | {"OLLAMA_NO_CLOUD": "1"}
    with (home / "log").open("w") as log:
        server = subprocess.Popen(
            [program, "serve"], env=env, stdout=log, stderr=log, process_group=0
        )
    try:
        wait_until(lambda: server.poll() is not None or answers(url), 120)
        assert server.poll() is None, (home / "log").read_text()
        created = subprocess.run(
            [program, "create", NAME], cwd=home, env=env, capture_output=True, text=True
        )
        assert created.returncode == 0, created.stderr
        yield url, NAME
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)  # Its model runner too.
        server.wait()
        shutil.rmtree(home / "models", ignore_errors=True)
