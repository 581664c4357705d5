"""Status output. It goes to standard error, so that standard output contains only labels."""

import sys

_ERASE_LINE = "\r\x1b[K"


def replace_unprintable(text: str) -> str:
    """Replace the non-printable characters in `text`, such as terminal escape codes, with spaces."""
    return (
        text
        if text.isprintable()
        else "".join(character if character.isprintable() else " " for character in text)
    )


def print_status(line: str) -> None:
    """Print `line` to standard error, overwriting the progress line if there is one."""
    print(_ERASE_LINE * sys.stderr.isatty() + replace_unprintable(line), file=sys.stderr)
