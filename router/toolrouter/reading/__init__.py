"""What a message does, learnt from the example sentences in `examples/`."""

from toolrouter.reading.acts import Act, Reading
from toolrouter.reading.reader import Reader

__all__ = ["Act", "Reader", "Reading"]
