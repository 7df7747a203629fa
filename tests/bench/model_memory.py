"""Resident memory of the service and its embedded model, after it has written some answers."""

from collections import Counter

from tests.bench.load import Questions, argument_parser, server, show
from tests.support import chat, health


def main():
    parser = argument_parser(__doc__, questions=10)
    parser.add_argument("--model", default="auto")
    options = parser.parse_args()
    questions = Questions(options.suite)
    settings = {"model": options.model, "answers": "written", "embedder": None}
    with server(**settings, admin_token=None, **questions.settings) as service:
        service.wait_until_ready(900)  # The first run downloads the model.
        if (state := health(service.url)["model"]) != "ready":
            raise SystemExit(f"The model is {state}:\n{service.log()}")
        answers = [chat(service.url, questions[n]) for n in range(options.questions)]
        engines = service.process.children(recursive=True)
        show("Model", answers[0][0]["text"])
        show("Endings", dict(Counter(events[-1]["kind"] for events in answers)))
        show("Memory of the service", f"{service.megabytes():.0f} MB")
        show("Memory of the model", f"{sum(e.memory_info().rss for e in engines) / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
