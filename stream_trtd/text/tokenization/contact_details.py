"""Removes e-mail addresses and phone numbers, so that they never become terms."""

import re

import regex

MIN_PHONE_DIGITS = 7

_MIN_UNFORMATTED_DIGITS = 9
"""With fewer digits, a number is a phone number only if its format says so."""
_LETTERS = r"\p{Latin}\p{Cyrillic}"
_LOCAL_PART = rf"[{_LETTERS}\d_.%+'-]"
_EMAIL_ADDRESS = regex.compile(
    rf"(?:mailto:)?(?<!{_LOCAL_PART})@?{_LOCAL_PART}++(?:@|\ ?[\[(]at[\])]\ ?)"
    rf"[{_LETTERS}\d-]++(?:(?:\.|\ ?[\[(]dot[\])]\ ?)[{_LETTERS}][{_LETTERS}\d-]*+)+"
)
_INNER_AT_SIGN = re.compile(r"@(?<=\S@)")
_ENOUGH_DIGITS = re.compile(rf"\d(?:[ ().\u2013/-]{{0,3}}\d){{{MIN_PHONE_DIGITS - 1}}}")
_DIGIT_GROUPS = regex.compile(
    r"""(?<!\d)(?:\d{4}([./-])\d\d?\1\d\d?|\d\d?([./-])\d\d?\2(?:19|20)\d\d|\d\d?:\d\d(?::\d\d)?)(?![.-]?\d)
        (*SKIP)(*FAIL)  # A date or a time.
    |(?:[A-Za-z]-?|[$€£¥]|\d,)\d[\d.-]*+(?<!(?i:tel|ph|phone|fax|call)[\d-]+)
        (*SKIP)(*FAIL)  # An identifier or an amount.
    |(?:\(?\+\ ?|\()?\d++(?:(?:\)[ .-]?|\ ?\(|[ .\u2013/-]|\ -\ )\d++(?!:\d))*+
        (?:\ ?(?:x|ext\.?\ ?)\d{1,5})?""",
    regex.VERBOSE,
)
_SHORT_PHONE_FORMAT = re.compile(r"\(?\+.*|\(\d+\).*|\d{3,4}-\d{4}|\d{4} \d{4}|\d\d(?: \d\d){3}")
_OTHER_NUMBER = re.compile(
    r"""[^+]*(?:000|-\d\d00)  # A round amount or range.
    |\(?(?:(?:1[5-9]|20)\d\d|\d\d?(?:\.\d+)?\W+(?=\d{4}))(?:\W*(?:1[5-9]|20)\d\d)+  # Years.
    |[+(]?\d+\.\d+(?:\W+\d+\.\d+)*|\d{1,3}(?:\.\d{1,3}){3}  # Decimals, or an IP address.
    |(?:\d\d?[\u2013/-]\d\d?\b\W*)+  # Scores.""",
    re.VERBOSE,
)


def strip_contact_details(text: str) -> str:
    """Replace each e-mail address and phone number in `text` with a line break.

    Other long numbers, such as those of cards and accounts, cannot be told from phone numbers and go too.
    """
    if _INNER_AT_SIGN.search(text) or "at]" in text or "at)" in text:
        text = _EMAIL_ADDRESS.sub("\n", text)
    if _ENOUGH_DIGITS.search(text):
        text = _DIGIT_GROUPS.sub(lambda number: "\n" if _is_phone_number(number[0]) else number[0], text)
    return text


def _is_phone_number(number: str) -> bool:
    min_digits = MIN_PHONE_DIGITS if _SHORT_PHONE_FORMAT.fullmatch(number) else _MIN_UNFORMATTED_DIGITS
    return sum(map(str.isdecimal, number)) >= min_digits and not _OTHER_NUMBER.fullmatch(number)
