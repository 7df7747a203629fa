"""Reading numbers with their units out of a text."""

import re
import unicodedata
from dataclasses import dataclass
from itertools import product

from toolrouter.language.dates.numbers import in_digits

# For each dimension: the size of a unit, and its spellings. `~` stands for any ending.
_UNITS: dict[str, dict[float, str]] = {
    "time": {
        1 / 86_400_000: "ms millisecond~ 毫秒",
        1 / 86_400: "sec secs second~ sekunde~ segundo~ 秒",
        1 / 1440: "min mins minut~ 分钟 分鐘",
        1 / 24: "h hr hrs hour~ stunde~ std hora horas heure~ 小时 小時 钟头 時間",
        1: "day days night nights tag tage tagen nacht werktag~ día~ dia dias jour jours "
        "天 工作日 晚 日間",
        7: "week~ woche~ semana~ semaine~ 周 週 星期",
        30: "mo month~ monat~ mes meses mois 个月 個月 か月 ヶ月",
        360: "yr yrs year~ annually annum jahr~ año~ ano anos ans 年 岁",
    },
    "length": {
        0.001: "mm millimet~ 毫米",
        0.01: "cm centimet~ 厘米",
        0.0254: "inch inches 英寸",
        0.3048: "ft foot feet 英尺",
        1: "m meter meters metre metres 米",
        1000: "km kilomet~ 公里 千米",
        1609.344: "mi mile miles 英里",
    },
    "mass": {
        0.001: "mg milligram~ 毫克",
        1: "g gram grams gramm 克",
        28.35: "oz ounce~ 盎司",
        453.6: "lb lbs pound pounds 磅",
        500: "斤",
        1000: "kg kilo kilos kilogram~ 公斤 千克",
        1e6: "ton tons tonne~ 吨",
    },
    "volume": {0.001: "ml millilit~ 毫升", 1: "l liter liters litre~ 升", 3.785: "gallon~ 加仑"},
    "data": {1: "kb kilobyte~", 1e3: "mb megabyte~", 1e6: "gb gigabyte~", 1e9: "tb terabyte~"},
    "rate": {1: "kbps", 1e3: "mbps", 1e6: "gbps"},
    "power": {1: "w watt~ 瓦", 1000: "kw 千瓦"},
    "celsius": {1: "c °c celsius 摄氏度"},
    "fahrenheit": {1: "f °f fahrenheit 华氏度"},
    "percent": {1: "% percent prozent"},
}
CURRENCIES: dict[str, dict[float, str]] = {
    "dollar": {1: "$ usd dollar~ dólar~ 美元 美金 ドル", 0.01: "cent cents ¢"},
    "euro": {1: "€ eur euro euros 欧元 ユーロ", 0.01: "cent cents"},
    "sterling": {1: "£ gbp pound pounds pfund libra~ 英镑 ポンド", 0.01: "p pence"},
    "yuan": {1: "¥ cny rmb yuan 元 块 人民币"},
    "yen": {1: "¥ jpy yen 円 日元"},
    "rupee": {1: "₹ inr rupee~"},
    "franc": {1: "chf franc francs franken"},
    "peso": {1: "mxn peso pesos 比索"},
    "won": {1: "₩ krw 韩元 원"},
    "rouble": {1: "₽ rub rouble~ ruble~ 卢布"},
    "krona": {1: "kr sek nok dkk 克朗"},
    "hong kong dollar": {1: "$ hkd dollar~ 港元 港币"},
    "canadian dollar": {1: "$ cad dollar~ 加元"},
    "australian dollar": {1: "$ aud dollar~ 澳元"},
}
_MULTIPLIERS = {"k": 1e3, "thousand": 1e3, "千": 1e3, "万": 1e4, "亿": 1e8}
_MULTIPLIERS |= {"m": 1e6, "million": 1e6, "bn": 1e9, "billion": 1e9}

Unit = tuple[str, float]  # A dimension and a size.


def _pattern(spelling: str) -> str:
    whole_word = "(?![a-z])" if spelling[-1].isascii() and spelling[-1].isalpha() else ""
    return re.escape(spelling).replace("\\~", "[a-z]*") + whole_word


_SPELLINGS = [
    (spelling, re.compile(_pattern(spelling)), (dimension, size))
    for dimension, sizes in (_UNITS | CURRENCIES).items()
    for size, spellings in sizes.items()
    for spelling in spellings.split()
]
_UNIT = "|".join(row[1].pattern for row in sorted(_SPELLINGS, key=lambda row: -len(row[0])))
_NUMBER = r"\d+(?:[.,]\d+)*"
_QUANTITY = re.compile(
    rf"(?:(?P<sign>[$€£¥₹]|\b(?:usd|eur|gbp|cny|rmb|chf)) ?|(?<![a-z\d]))(?P<number>{_NUMBER})"
    r"(?: ?(?P<times>(?:k|thousand|million|billion|(?(sign)(?:m|bn)|(?!)))\b"
    r"|千(?![克米瓦])|万|亿))?"
    # One word may stand between, as in "5 business days".
    rf"(?:[ -]?(?:个(?!月))?(?P<unit>{_UNIT})|[ -](?P<word>[a-z]{{4,}}) (?P<later>{_UNIT}))?"
)
_THOUSANDS_SPACE = re.compile(r"(?<=\d)[ \u00a0\u202f](?=\d{3}(?:,\d\d)?\s?€)")  # "1 050 €"
_RANGE = re.compile(r" ?(?:-|–|—|~|to|and|or|bis|a|à|到|至|或) ?")
_COMPOUND = re.compile(r" ?(?:and |零)?")
_PER_AFTER = re.compile(
    rf"[^.;\d]{{0,16}}?(?:/ ?| (?:per|an?|each|every|pro|im|al|par) )({_UNIT}|月)"
)
_PER_BEFORE = re.compile(rf"每个?({_UNIT}|月)[^，。；\d]{{0,8}}$")
# An amount with no number, such as "a week" or "half an hour".
_ONE = re.compile(
    rf"(?:(?P<half>\bhalf an? |半个?)|\b(?:an?|per|each|every) |每个?)(?P<unit>{_UNIT})"
)
_CLOCK = re.compile(
    r"(?<![\d:.])(\d\d?)(?:[:.](\d\d) ?([ap])\.?m\b| ?([ap])\.?m\b"
    r"|(?::| ?h ?)(\d\d)(?::\d\d)?(?!\d| ?m)"
    r"|(?:\.(\d\d))? ?uhr\b|[点时時](?!间|間)(?:(\d\d?)分?|(半))?)"
)


@dataclass(frozen=True)
class Quantity:
    values: frozenset[float]  # "1.200" has two readings.
    units: frozenset[Unit] = frozenset()  # So has "pounds". Empty for a bare number.
    per: float | None = None  # Days: 30 for "$12 a month".


def prepare(text: str) -> str:
    """The text as the patterns here expect it: lower case, half-width, and without emphasis."""
    text = text.replace("，", ", ").replace(" * ", " × ")
    text = _THOUSANDS_SPACE.sub("", text)
    return unicodedata.normalize("NFKC", text).casefold().replace("*", "")


def split_clock_times(text: str) -> tuple[list[frozenset[int]], str]:
    """The minutes after midnight that each time of day may mean, and the text without them."""
    times = []
    for match in _CLOCK.finditer(text):
        hour, meridiem = int(match[1]), match[3] or match[4]
        minute = 30 if match[8] else int(match[2] or match[5] or match[6] or match[7] or 0)
        hours = {hour % 12 + (12 if meridiem == "p" else 0)} if meridiem else {hour}
        if not meridiem and hour <= 12 and not match[1].startswith("0"):
            hours.add((hour + 12) % 24)
        times.append(frozenset(hour * 60 + minute for hour in hours))
    return times, _CLOCK.sub(" ", text)


def quantities_in(text: str) -> list[Quantity]:
    """The numbers in a prepared text, in order."""
    found: list[Quantity] = []
    matches = list(_QUANTITY.finditer(text))
    # From the end, so that the 5 of "5 to 10 days" can take the unit that follows.
    for index in reversed(range(len(matches))):
        match = matches[index]
        times = _MULTIPLIERS.get(match["times"], 1)
        values = frozenset(value * times for value in readings_of(match["number"]))
        later = match["later"] if match["later"] and len(match["later"]) > 2 else ""
        units = _units(match["sign"] or match["unit"] or later)
        if match["unit"] == "年" and min(values, default=0) > 1000:  # A date, and no span of time.
            units = frozenset()
        after = matches[index + 1].start() if found else len(text)
        if found and not units and _RANGE.fullmatch(text, match.end(), after):
            found.append(Quantity(values, found[-1].units, found[-1].per))
            continue
        is_compound = found and _COMPOUND.fullmatch(text, match.end(), after)
        if is_compound and (total := _compound(Quantity(values, units), found[-1])):
            found[-1] = total
            continue
        per = _PER_AFTER.match(text, match.end()) or _PER_BEFORE.search(
            text[max(0, match.start() - 14) : match.start()]
        )
        periods = _units("个月" if per[1] == "月" else per[1]) if per else ()
        days = [size for dimension, size in periods if dimension == "time"]
        found.append(Quantity(values, units, days[0] if days and units else None))
    return found[::-1]


def spelled_quantities_in(text: str, language: str) -> list[Quantity]:
    """`quantities_in`, with numbers in words too: "two weeks", "a month", "半小时"."""
    implied = [
        Quantity(frozenset([0.5 if one["half"] else 1.0]), _units(one["unit"]))
        for one in _ONE.finditer(text)
    ]
    return [*quantities_in(in_digits(text, language)), *implied]


def _compound(larger: Quantity, smaller: Quantity) -> Quantity | None:
    """The one amount that "2 hours 15 minutes" or "5 ft 4 inches" is."""
    for (dimension, size), (other, small_size) in product(larger.units, smaller.units):
        if dimension == other and size > small_size:
            total = min(larger.values) * size / small_size + min(smaller.values)
            return Quantity(frozenset([round(total, 6)]), smaller.units)
    return None


def readings_of(number: str) -> set[float]:
    """With either mark as the decimal point. A number with several parts gives each part."""
    readings = set()
    for point, group in (".,", ",."):
        if re.fullmatch(rf"(?:\d+|\d{{1,3}}(?:[{group}]\d{{3}})+)(?:[{point}]\d+)?", number):
            readings.add(float(number.replace(group, "").replace(point, ".")))
    return readings or {float(part) for part in re.split("[.,]", number)}


def _units(spelling: str) -> frozenset[Unit]:
    return frozenset(unit for _, pattern, unit in _SPELLINGS if pattern.fullmatch(spelling))
