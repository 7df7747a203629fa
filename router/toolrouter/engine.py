"""`python -m toolrouter.engine MODEL`: the embedded engine alone, as a server for `model_url`."""

import argparse
import asyncio
import os
import sys
from contextlib import suppress

from toolrouter.errors import ToolrouterError
from toolrouter.models.engine.process import Options, obtain, serving
from toolrouter.models.engine.table import named


async def serve(arguments: argparse.Namespace) -> None:
    file = str(await obtain(named(arguments.model)))
    key = os.environ.get("TOOLROUTER_MODEL_KEY", "")
    options = Options(file, arguments.context, arguments.slots, port=arguments.port, key=key)
    options.threads = arguments.threads or options.threads
    async with serving(options) as engine:
        print(engine.url, flush=True)
        sys.exit(f"The engine ended with status {await engine.process.wait()}.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m toolrouter.engine", description=__doc__)
    parser.add_argument("model", help="a GGUF file, a checkpoint folder or a hub repository")
    parser.add_argument("--port", type=int, default=8080, help="on 127.0.0.1; 0 for any")
    parser.add_argument("--context", type=int, default=2048, help="tokens for each slot")
    parser.add_argument("--slots", type=int, default=2, help="prompts kept cached")
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    try:
        with suppress(KeyboardInterrupt):
            asyncio.run(serve(arguments))
    except (ToolrouterError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
