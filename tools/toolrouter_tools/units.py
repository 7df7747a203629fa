"""Converting between units of measure."""

import re
from functools import cache
from typing import Annotated, Any

from pydantic import Field

from toolrouter import Context, Result, ToolError, tool

# What people write, where Pint has another name or another meaning ("C" is a coulomb there).
_NAMES = {
    "degC": "c, °c, ℃, celsius, centigrade, 摄氏度, 摄氏",
    "degF": "f, °f, ℉, fahrenheit, 华氏度, 华氏",
    "km": "公里, 千米",
    "m": "米",
    "cm": "厘米, 公分",
    "mm": "mm, 毫米",
    "mile": "英里",
    "foot": "英尺",
    "inch": "英寸",
    "tonne": "吨",
    "kg": "kilo, kilos, 公斤, 千克",
    "g": "克",
    "mg": "mg, 毫克",
    "jin": "斤",
    "lb": "磅",
    "oz": "盎司",
    "liter": "升",
    "ml": "ml, 毫升",
    "gallon": "加仑",
    "floz": "fl oz",
    "m**2": "平方米",
    "hectare": "公顷",
    "acre": "英亩",
    "mu": "亩",
    "day": "天",
    "hour": "小时",
    "minute": "分钟",
    "second": "秒",
    "kph": "km/h, kmh",
    "kB": "kb",
    "MB": "mb",
    "GB": "gb",
    "TB": "tb",
}
_ALIASES = {name: unit for unit, names in _NAMES.items() for name in names.split(", ")}
# Pint evaluates what it is given, so it is given only names with small powers.
_NAME = r"(?:[^\W\d]|[° ])+(?:(?:\^|\*\*)[23])?"
_UNIT = re.compile(f"{_NAME}(?:/{_NAME})?")
FromUnit = Annotated[str, Field(description="unit to convert from / 原来的单位")]
ToUnit = Annotated[str, Field(description="unit to convert to / 要换算成的单位")]


@tool(
    examples=[
        "Convert 5 miles to kilometres",
        "How many pounds are in 70 kg?",
        "What is 100 Fahrenheit in Celsius?",
        "3 cups in millilitres",
        "How many centimetres is 6 feet?",
        "5 英里等于多少公里？",
        "70 公斤是多少磅？",
        "把 100 华氏度换算成摄氏度",
        "6 英尺转换成厘米",
        "一加仑有多少升",
    ],
    cacheable=True,
)
def convert_units(value: float, from_unit: FromUnit, to_unit: ToUnit, context: Context) -> Result:
    """Convert a value from one unit of measure to another."""
    import pint  # Slow to import.

    source, target = _unit(from_unit, context), _unit(to_unit, context)
    try:
        converted = _registry().Quantity(value, source).to(target).magnitude
    except pint.PintError as exc:
        raise ToolError(context.say("units.unlike", one=from_unit, other=to_unit)) from exc
    shown = f"{converted:.0f}" if 1e6 <= abs(converted) < 1e18 else f"{converted:.6g}"
    return Result(f"{value:.15g} {from_unit} = {shown} {to_unit}", final=True)


def _unit(written: str, context: Context) -> Any:
    lower = re.sub(r"^degrees? (?=\w)", "", written.strip().lower())
    # Letter case tells a megabit (Mb) from a megabyte (MB), and both from a millibarn.
    if bits := re.fullmatch(r"([KMGT])b", written):
        names = [f"{bits[1].replace('K', 'k')}bit"]
    else:
        names = [_ALIASES.get(lower, written), lower]
    for name in (*names, lower.replace(" ", "_")):
        if len(name) < 60 and _UNIT.fullmatch(name) and name in _registry():
            return _registry().Unit(name)
    raise ToolError(context.say("units.unknown", unit=written))


@cache
def _registry() -> Any:
    import pint

    registry: Any = pint.UnitRegistry()
    registry.define("jin = 500 g")
    registry.define("mu = hectare / 15")
    return registry
