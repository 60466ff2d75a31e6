"""Takes examples from the manual, so that tests run what people read."""

import re

from harness.stage import CHECKOUT


def examples(page: str, heading: str) -> list[str]:
    """Return the code blocks between a heading of docs/`page`.md and the next."""
    text = (CHECKOUT / "docs" / f"{page}.md").read_text()
    (section,) = (part for part in re.split(r"(?m)^#+ ", text) if part.startswith(f"{heading}\n"))
    return re.findall(r"(?ms)^```\w+\n(.*?)^```", section)
