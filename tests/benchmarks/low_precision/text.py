"""English to measure quality on: the prose of the language reference in the pinned Python."""

import re
from pydoc_data.topics import topics


def paragraphs() -> list[str]:
    blocks = (block for _, topic in sorted(topics.items()) for block in topic.split("\n\n"))
    # Code, grammar and tables are indented, or do not end as a sentence does.
    prose = (" ".join(b.split()) for b in blocks if b[:1].isupper() and b.endswith("."))
    return list(dict.fromkeys(text for text in prose if len(text) > 200))


def sentences() -> list[str]:
    """The first of each paragraph, so that their subjects differ."""
    firsts = (re.split(r"(?<=\.) (?=[A-Z])", text)[0] for text in paragraphs())
    return [text for text in firsts if 30 < len(text) < 250]
