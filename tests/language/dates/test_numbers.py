import pytest

from toolrouter.language.dates.numbers import in_digits


@pytest.mark.parametrize(
    ("text", "language", "expected"),
    [
        ("twenty-two seats, Three days", "en", "22 seats, 3 days"),
        ("one hundred and twenty", "en", "120"),
        ("wait a second, someone is first", "en", "wait a second, someone is first"),
        ("一百二十分钟，两个人", "zh", "120分钟，2个人"),
        ("两三个", "zh", "两三个"),
        ("fünfundsiebzig Minuten", "de", "75 Minuten"),
        ("quatre-vingt-dix jours", "fr", "90 jours"),
        ("два and two", "ru", "два and 2"),
    ],
)
def test_numbers_in_words_become_digits(text, language, expected):
    assert in_digits(text, language) == expected
