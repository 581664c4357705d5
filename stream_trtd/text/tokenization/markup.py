"""Decodes escape sequences, and removes markup: HTML, Markdown, BBCode, emoji codes and terminal codes."""

import html
import re

import regex

_MAX_ESCAPE_DEPTH = 4
_BYTES_LITERAL = re.compile(r"""b(['"])(.*)\1\s*""", re.DOTALL)
_WINDOWS_PATH = re.compile(r"(?<![A-Za-z])[A-Za-z]:\\[^\s\"]*")
_BACKSLASH_ESCAPE = re.compile(
    r"""\\\\*+(?:x(?P<utf8>[0-9a-fA-F]{2}(?:\\+x[0-9a-fA-F]{2})*)
    |u(?P<utf16>[0-9a-fA-F]{4}(?:\\+u[0-9a-fA-F]{4})*)|U(?P<utf32>[0-9a-fA-F]{8})
    |(?P<line_break>[nr])|(?P<terminal>033|e(?=\[))|(?P<punctuation>['"/_*\[\]]))""",
    re.VERBOSE,
)
_ENCODINGS = {"utf8": "utf-8", "utf16": "utf-16-be", "utf32": "utf-32-be"}
_ESCAPE_PREFIX = re.compile(r"\\+[xu]")
_ENTITY = re.compile(r"&(?:\w{2,32};|#\d{1,7}\b;?|#[xX][0-9a-fA-F]{1,6}\b;?|(?:amp|[lg]t|quot|nbsp)\b)")

_INLINE_TAGS = "a|b|i|u|s|em|strong|span|font|mark|small|sub|sup|code|del|ins|wbr"
_BLOCK_TAGS = (
    "p|br|hr|div|[uod]l|li|h[1-6]|blockquote|pre|table|tbody|t[rdh]|html|head|body|title|figure|center"
)
_ATTRIBUTES = r"""(?:\s++[\w:-]++)*?\s++[\w:-]++=(?:"[^"<]*+"|[^<>])*+"""
_RULES = [
    (marker, regex.compile(pattern, regex.IGNORECASE | regex.DOTALL), replacement)
    for marker, pattern, replacement in [
        ("\x1b", r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)?|\([A-Z0-9])", ""),
        ("<", r"<!--.*?(?:-->|$)|<(script|style)\b[^<>]*>[^<]*+</\1>|<!\[CDATA\[|\]\]>|<[!?]\w[^<>]*>", "\n"),
        # Discord's emoji and mentions, and Slack's mentions and links.
        ("<", r"<a?:\w+:\d+>|<t:\d+(?::\w)?>|<[@#!][!&]?\w+(?:\|[^<>]*)?>|<https?:[^\s<>|]*>", " "),
        ("<", r"<(?:https?|mailto):[^\s<>|]*\|([^<>]*)>", r"\1"),
        # An inline tag may be inside a word or a link. Two adjacent links are separate words.
        ("<", r"</a>(?=<a\b)", " "),
        ("<", rf"</?(?:{_INLINE_TAGS})(?:{_ATTRIBUTES})?>", ""),
        # Other names need an attribute or a slash, which List<String> lacks. A last tag may be truncated.
        ("<", rf"<(?:{_BLOCK_TAGS})>|</[\w:]+>|<[a-z][\w:]*+(?:\s*/>|{_ATTRIBUTES}(?:>|$))", "\n"),
        ("](", r"""!?\[([^\[\]]*+)\]\((?:[^\s()]|\([^\s()]*+\))*+(?:\s+"[^"]*+")?\)""", r"\1"),
        ("[/", r"\[/?(?:[bius]|url|img|quote|code|color|size|spoiler)(?:=[^\[\]]*+)?\]", " "),
        ("[", r"^\s*\[\s*(?:removed|deleted)(?: by [\w ]+)?\s*\]\s*$", ""),
    ]
]
"""(marker, pattern, replacement), in order. A pattern is tried only on a text that contains its marker."""
_EMOJI_CODES = re.compile(r":(?<![A-Za-z0-9:]:)(?:[\w+-]{1,64}::)*[\w+-]{1,64}:(?![A-Za-z0-9:])", re.ASCII)
_EMPHASIS_MARK = re.compile("[*_~`|>]")
"""A search for it is much faster than `_EMPHASIS`, and rules out most texts."""
_EMPHASIS = regex.compile(
    r"(?<![\w*])(\*{1,3}|_{1,3}|~~|`{1,3}|\|\|)(?=\S)([^*`\n]{1,300}?)(?<=\S)\1(?!\w)"
    r"|^[ \t]*(?:#{1,6}|>+|\*) ",
    regex.MULTILINE,
)


def decode_escapes(text: str) -> str:
    """Decode a Python bytes literal, backslash escapes and nested HTML entities in `text`."""
    if literal := _BYTES_LITERAL.fullmatch(text):
        text = literal[2]
    if "\\" in text and not (":\\" in text and _WINDOWS_PATH.search(text)):
        text = _BACKSLASH_ESCAPE.sub(_decode_backslash_escape, text)
    for _ in range(_MAX_ESCAPE_DEPTH):
        if "&" in text:
            text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    return text


def strip_markup(text: str) -> str:
    """Remove the tags, link targets and codes from `text`. A block-level tag becomes a line break."""
    for marker, pattern, replacement in _RULES:
        if marker in text:
            text = pattern.sub(replacement, text)
    return _EMOJI_CODES.sub(" ", text)


def strip_emphasis(text: str) -> str:
    """Remove Markdown's emphasis, heading and quotation marks, which matter only for display."""
    return _EMPHASIS.sub(r"\2", text) if "# " in text or _EMPHASIS_MARK.search(text) else text


def _decode_backslash_escape(match: re.Match[str]) -> str:
    kind = str(match.lastgroup)
    if kind in _ENCODINGS:
        return bytes.fromhex(_ESCAPE_PREFIX.sub("", match[kind])).decode(_ENCODINGS[kind], "ignore")
    return {"line_break": "\n", "terminal": "\x1b"}.get(kind, match[kind])
