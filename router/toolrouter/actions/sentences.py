"""What code says about an action. No model words any of it."""

import re

from toolrouter.events import Step
from toolrouter.language import language_of
from toolrouter.registry.tool import Tool

_SENTENCES = {
    "sign in": ("Please sign in first, and then ask again.", "请先登录，然后再问一次。"),
    "what": ("Please tell me the {label}.", "请提供{label}。"),
    "this": ("Is the {label} {options}?", "{label}是 {options} 吗？"),
    "which": ("Which {label} do you mean: {options}?", "请问{label}是哪一个：{options}？"),
    "confirm": ("Shall I go ahead with this? {}.", "确认执行这项操作吗？{}。"),
    "action": ("{} ({})", "{}（{}）"),
    "approve": ("Confirm", "确认"),
    "refuse": ("Do not do it", "不执行"),
    "done": ("Done.", "已完成。"),
    "failed": ("That did not go through. {}", "操作没有成功。{}"),
    "unknown": (
        "I could not find out whether that went through. Please check before you try again.",
        "无法确定这项操作是否已经执行，请先核实，再决定是否重试。",
    ),
    "refused": ("All right, nothing was changed.", "好的，没有做任何更改。"),
    "not done": ("I have not made any change just now.", "我刚才没有执行任何操作。"),
    "can do": (" You can ask me for this: {}", "你可以让我办理：{}"),
    "expired": (
        "This request has expired, and nothing was changed. Please ask again.",
        "这个请求已过期，没有做任何更改，请重新提出。",
    ),
    "no answer": (
        "I could not look that up just now. Please try again in a moment.",
        "暂时查不到，请稍后再试。",
    ),
    "unavailable": (
        "I cannot take any action just now. Please try again in a moment.",
        "暂时无法执行操作，请稍后再试。",
    ),
}


def say(what: str, language: str) -> str:
    return _SENTENCES[what][language == "zh"]


def broke_off(step: Step) -> bool:
    """Whether a failed step timed out or crashed, and did not refuse in words of its own."""
    return step.result.text.startswith(
        (f"{step.tool} did not finish in time", f"{step.tool} failed (")
    )


def label_of(tool: Tool, name: str, language: str) -> str:
    """What to call a parameter: its description if that is short, or else its name."""
    spec = tool.parameters["properties"].get(name, {})
    about = in_language(spec.get("description", ""), language).rstrip(".。")
    label = about if 0 < len(about) <= 40 else name.replace("_", " ")
    return re.sub(r"^(?:the|your|an?) ", "", label, flags=re.IGNORECASE)


def in_language(description: str, language: str) -> str:
    """The visitor's half of a description such as "order number / 订单号"."""
    halves = description.split(" / ")
    languages = [language_of(half) for half in halves]
    return halves[languages.index(language)] if sorted(languages) == ["en", "zh"] else description
