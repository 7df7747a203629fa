"""Arithmetic, without `eval`."""

import ast
import math
import operator
import re
import unicodedata
from typing import Any

from simpleeval import InvalidExpression, SimpleEval

from toolrouter import Context, Result, ToolError, tool
from toolrouter.language.dates.numbers import in_digits

_MAX_DIGITS = 300  # Also of intermediate values, so that no expression takes long.
_MAX_CHARS = 500
# Patterns of how people write operators, and the Python for each.
_SPELLINGS = {
    r"[$€£¥]|[=?\s]+$": "",
    r"×|乘以?|\btimes\b|(?<=[\d)])\s*x(?=\s*[\d(])": "*",
    r"÷|除以|\bdivided by\b": "/",
    r"−|减去?|\bminus\b": "-",
    r"加上?|\bplus\b": "+",
    r"\^": "**",
    r"的(?=\s*[\d.]+%)": "*",
    r"([\d.]+)\s*%\s*of\b": r"(\1/100)*",
    r"([\d.]+)\s*%(?!\s*[\d(])": r"percent(\1)",
}
# Without a model, the expression is the visitor's whole question.
_LEAD_IN = re.compile(
    r"\b(?:please|what is|what['’]s|how much is|calculate|compute)\b"
    r"|请|帮我|计算|算一下|算|等于|是|多少|几",
    re.IGNORECASE,
)
# A price such as €1.200 is 1200 in some countries and 1.2 in others.
_AMBIGUOUS = re.compile(r"[$€£¥] ?[1-9]\d{0,2}\.\d{3}(?!\d)|\b[1-9]\d{0,2}\.\d{3} ?€")
_SUPERSCRIPT = re.compile("[⁰¹²³⁴⁵⁶⁷⁸⁹]+")


@tool(
    examples=[
        "What is 17 * 23?",
        "Calculate (120 + 45) / 3",
        "How much is 18% of 250?",
        "What's 96 divided by 8, minus 2?",
        "12 times 7 plus 5",
        "What is the square root of 2 to the power 10?",
        "17 乘以 23 等于多少？",
        "帮我算一下 (120 + 45) / 3",
        "250 的 18% 是多少？",
        "96 除以 8 再减 2 是几",
        "计算三十五加十二的平方",
    ],
    cacheable=True,
)
def calculator(expression: str, context: Context) -> Result:
    """Work out an arithmetic expression, such as 3 * (4 + 5)."""
    if len(expression) > _MAX_CHARS:
        raise ToolError(context.say("calculator.long"))
    if price := _AMBIGUOUS.search(expression):
        raise ToolError(context.say("calculator.ambiguous", number=price[0]))
    expression = in_digits(_LEAD_IN.sub(" ", expression), context.language).strip(" ?？")
    try:
        value = _evaluate(_to_python(expression))
    except ZeroDivisionError as exc:
        raise ToolError(context.say("calculator.zero")) from exc
    except OverflowError as exc:
        raise ToolError(context.say("calculator.large", digits=_MAX_DIGITS)) from exc
    except (SyntaxError, InvalidExpression, TypeError, ValueError, RecursionError) as exc:
        raise ToolError(context.say("calculator.unread", functions=", ".join(_FUNCTIONS))) from exc
    shown = value if isinstance(value, int) else f"{value + 0.0:.14g}"
    return Result(f"{expression.rstrip('=? ')} = {shown}", final=True)


def _to_python(expression: str) -> str:
    text = unicodedata.normalize("NFKC", _SUPERSCRIPT.sub(r"**\g<0>", expression)).lower()
    # Drop thousands separators, unless commas may separate a function's arguments.
    if not re.search(r"(?:min|max|round|log)\s*\(", text):
        text = re.sub(r"(?<=\d),(?=\d{3}(?!\d))", "", text)
    for spelling, python in _SPELLINGS.items():
        text = re.sub(spelling, python, text)
    return text.strip()


def _evaluate(source: str) -> float:
    tree = ast.parse(source, mode="eval").body
    if isinstance(tree, ast.Constant) or not all(map(_is_arithmetic, ast.walk(tree))):
        raise SyntaxError
    functions = _FUNCTIONS | {"percent": lambda value: _Percent(value / 100)}
    evaluator = SimpleEval(_OPERATORS, functions, {"pi": math.pi, "e": math.e})
    return _bounded(evaluator.eval(source, tree))


def _is_arithmetic(node: ast.AST) -> bool:
    if isinstance(node, ast.Constant):
        return type(node.value) in (int, float)
    is_allowed = isinstance(node, ast.BinOp | ast.UnaryOp | ast.Call | ast.Name)
    return is_allowed or not isinstance(node, ast.expr)  # Operators are not expressions.


class _Percent(float):
    """A fraction that was written with a percent sign."""


def _add(total: float, value: float, sign: int) -> float:
    """As on a desk calculator, 200 + 10% is 220: the percentage is one of the total so far."""
    if not isinstance(value, _Percent):
        return total + sign * value
    if isinstance(total, _Percent):
        return _Percent(total + sign * value)
    return total + sign * total * value


def _bounded(value: float) -> float:
    if not abs(value) < 10**_MAX_DIGITS:
        raise OverflowError
    return value


def _power(base: float, exponent: float) -> float:
    if base and abs(exponent * math.log10(abs(base))) > _MAX_DIGITS:
        raise OverflowError
    return base**exponent if isinstance(exponent, int) else math.pow(base, exponent)


_OPERATORS: dict[type, Any] = {
    ast.Add: lambda a, b: _add(a, b, 1),
    ast.Sub: lambda a, b: _add(a, b, -1),
    ast.Mult: lambda a, b: _bounded(a * b),
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FUNCTIONS: dict[str, Any] = {
    "abs": abs,
    "min": min,
    "max": max,
    "round": lambda value, places=0: round(value, max(places, -_MAX_DIGITS)),
    "ln": math.log,
} | {
    name: getattr(math, name)
    for name in ("sqrt", "log", "log2", "log10", "exp", "sin", "cos", "tan", "floor", "ceil")
}
