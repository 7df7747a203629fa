"""llama.cpp's server as a process of its own, so that its crash is not the service's.

It is run by path, so that it does not load the package. It reads its options as one line of input,
which keeps the key off the command line, and prints its address. It ends when its input closes,
which happens however the parent dies.
"""

import json
import os
import sys
import threading
from typing import Any


def serve(options: dict[str, Any]) -> Any:
    import xllamacpp as llama

    params = llama.CommonParams()
    params.model.path = options["file"]
    params.hostnames, params.port = ["127.0.0.1"], options["port"]
    params.api_keys = [options["key"]] if options["key"] else []
    params.ui = params.endpoint_slots = False
    params.verbosity = 1  # Errors only.
    params.chat_template = options["template"]

    params.n_parallel, params.kv_unified = options["slots"], False
    params.n_ctx = options["slots"] * options["context"]
    params.n_threads_http = options["slots"] + 4
    params.cache_ram_mib = 0  # Otherwise it keeps up to 8 GB of old prompts.
    params.cache_idle_slots = False  # Otherwise an idle slot loses its cached prompt.
    # Weights are repacked for the processor, so a mapped file would be resident twice.
    params.load_mode = llama.llama_load_mode.LLAMA_LOAD_MODE_NONE
    params.n_gpu_layers = -1  # As many as fit, where this build finds a GPU.

    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = options["threads"]
    # llama.cpp notices a cancelled call only between batches.
    params.n_batch = params.n_ubatch = options["batch"]
    kind = getattr(llama.ggml_type, f"GGML_TYPE_{options['cache_type']}")
    params.cache_type_k = params.cache_type_v = kind
    params.flash_attn_type = llama.llama_flash_attn_type(int(options["flash"]))
    if options["draft"]:
        drafts = params.speculative
        drafts.types = [llama.common_speculative_type.COMMON_SPECULATIVE_TYPE_NGRAM_SIMPLE]
        drafts.ngram_simple.size_n, drafts.ngram_simple.size_m = options["draft"]
    return llama.Server(params)


def end_with_parent() -> None:
    """Exit as soon as standard input closes, which means that the parent is gone."""

    def wait() -> None:
        while os.read(0, 1024):
            pass
        os._exit(0)

    threading.Thread(target=wait, daemon=True).start()


if __name__ == "__main__":
    options = json.loads(sys.stdin.buffer.readline())
    end_with_parent()
    try:
        server = serve(options)
    except Exception as exc:
        sys.exit(str(exc))
    print("listening", server.listening_address, flush=True)
    threading.Event().wait()
