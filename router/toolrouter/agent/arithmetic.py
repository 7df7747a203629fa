"""Evaluating the sums that a sentence writes out, such as "(298 + 50) × 3"."""

import re
from contextlib import suppress

from simpleeval import simple_eval

from toolrouter.agent.quantities import readings_of

# Words and units are skipped, so "3 nights × $60" is a sum too. Punctuation ends one.
_TOKEN = re.compile(r"\d+(?:[.,]\d+)*|[+×÷−()%=,;:。]| [-/x] ")
_OPERATORS = {"×": "*", "x": "*", "÷": "/", "−": "-", "%": "* 0.01"}
_OPERAND = r"(?:\( )*[\d.]+(?: \))*"
_EXPRESSION = re.compile(rf"{_OPERAND}(?: [-+*/] {_OPERAND}){{1,30}}")


def written_results(text: str) -> list[float]:
    """The value of each arithmetic expression in a prepared text."""
    tokens = [_normalized(token.strip()) for token in _TOKEN.findall(text)]
    results = []
    for expression in _EXPRESSION.findall(" ".join(tokens)):
        surplus = expression.count("(") - expression.count(")")  # It may stand in a parenthesis.
        with suppress(SyntaxError, ArithmeticError):
            results.append(simple_eval("(" * -surplus + expression + ")" * surplus))
    return results


def _normalized(token: str) -> str:
    return f"{max(readings_of(token)):f}" if token[0].isdigit() else _OPERATORS.get(token, token)
