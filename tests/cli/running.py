"""Running the command line in this process, which is quicker than starting another."""

import io
import sys
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from subprocess import CompletedProcess
from unittest.mock import patch

import httpx

from tests.support import running, settled
from toolrouter import create_app
from toolrouter.cli import main

QUICK = ("--model", "none", "--embedder", "none")
STAFF = {"staff/door.md": "# Staff door\n\nThe staff door opens with the code 7731.\n"}


def run(*args, input=""):
    line, out, err, status = ["toolrouter", *map(str, args)], io.StringIO(), io.StringIO(), 0
    with (
        patch.multiple(sys, argv=line, stdin=io.StringIO(input)),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as exc:
            status = exc.code
    return CompletedProcess(line, status, out.getvalue(), err.getvalue())


def output_of(*args):
    """Run a command. Return its exit status, and all that it printed with spacing collapsed."""
    result = run(*args)
    return result.returncode, " ".join((result.stdout + result.stderr).split())


@contextmanager
def served(**settings):
    """Serve an application with no models, and yield its address once it has indexed."""
    with running(create_app(model="none", embedder="none", quota="none", **settings)) as url:
        settled(url)
        yield url


def found(url, q):
    """The pages that a visitor's search finds."""
    refs = httpx.get(f"{url}/agent/search", params={"q": q}).json()["refs"]
    return sorted({ref["page"] for ref in refs})
