"""The capable path from end to end, on a real llama.cpp and a real Ollama.

The smallest model decides badly, so these show only that the servers accept every round.
"""

import pytest

from tests.agent.studio import MEMBER, Studio, chatting
from tests.models.ollama import ollama, smallest_gguf  # noqa: F401
from toolrouter.models.engine.process import Options, serving
from toolrouter.question import Question

pytestmark = pytest.mark.anyio
either_protocol = pytest.mark.parametrize("native_tools", [False, True], ids=["json", "native"])
# SmolLM2's own template has no place for tools.
TEMPLATE = """{% if tools %}<|im_start|>system
Tools: {{ tools | tojson }}<|im_end|>
{% endif %}{% for message in messages %}<|im_start|>{{ message.role }}
{{ message.content or '' }}{% for call in message.tool_calls or [] %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>{% endfor %}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""


async def check_two_turns(folder, native_tools, **settings):
    """The second turn's prompt holds the first one's call and result."""
    settings |= {"model_size": "capable", "native_tools": native_tools, "deadline": 250}
    settings |= {"decision_tokens": 32, "answer_tokens": 32}
    async with chatting(folder, tools=Studio().tools()[:1], **settings) as chat:
        await chat.press({"tool": "my_bookings", "args": {}})
        question = Question("How much is clay a kilo?", session=chat.session, visitor=MEMBER)
        *_, done = [event async for event in chat.service.answers.ask(question)]
        assert chat.service.model.native_tools == native_tools
    calls = [note for note in question.trace if note["what"] == "model"]
    assert (done.type, question.capable) == ("done", True)
    assert ("tool" in [message["role"] for message in calls[0]["messages"]]) == native_tools
    assert [note for note in question.trace if note["what"] == "fallback"] == []


@either_protocol
async def test_on_llama_cpp(tmp_path, native_tools):
    options = Options(str(smallest_gguf()), 2048, 1, threads=1, template=TEMPLATE)
    async with serving(options) as engine:
        await check_two_turns(tmp_path, native_tools, model_url=engine.url, model_key=options.key)


@either_protocol
async def test_on_ollama(tmp_path, ollama, native_tools):  # noqa: F811
    await check_two_turns(tmp_path, native_tools, model_url=ollama[0], model_api="ollama")
