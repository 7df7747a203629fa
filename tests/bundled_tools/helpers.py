"""What the tests of the bundled tools share."""

import re

from tests.personal.helpers import say
from toolrouter.language.catalogue import PLACEHOLDER


def is_sentence(text, key, language="en"):
    """Whether the text is that sentence of the catalogue, with any values."""
    fixed_parts = PLACEHOLDER.split(say(key, language))[::2]
    return bool(re.fullmatch(".*".join(map(re.escape, fixed_parts)), text, re.DOTALL))
