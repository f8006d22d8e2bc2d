"""Compiled steps through a line of JSON, which find each field without building anything.

A JSON library makes a Python object of every value, which takes longer than all the learning. It
also refuses a line with a stray byte, by which an attacker could hide an event.

Nothing checks bounds: the text ends with a line end, and no step passes one.
"""

import numpy as np
from numpy.typing import NDArray

from nexting.compiler.jit import inline, kernel

Text = NDArray[np.uint8]

END, QUOTE, BACKSLASH, COMMA, COLON, DOT, PLUS, MINUS, ZERO = b'\n"\\,:.+-0'
OPEN, CLOSE, OPEN_LIST, CLOSE_LIST, SPACE, TAB, RETURN = b"{}[] \t\r"
FAILED = -1


@inline
def past_space(text: Text, at: int) -> int:
    while text[at] == SPACE or text[at] == TAB or text[at] == RETURN:
        at += 1
    return at


@inline
def past_string(text: Text, at: int) -> int:
    if text[at] != QUOTE:
        return FAILED
    at += 1
    while text[at] != QUOTE:
        if text[at] == BACKSLASH:
            at += 1
        if text[at] == END:
            return FAILED
        at += 1
    return at + 1


@kernel
def past_value(text: Text, start: int) -> int:
    """Quotes and brackets must balance. How a number or a word is spelled is not checked."""
    at, depth = start, 0
    while text[at] != END and text[at] != BACKSLASH:
        if text[at] == QUOTE:
            at = past_string(text, at)
            if at == FAILED or depth == 0:
                return at
            continue
        if depth == 0 and text[at] in (COMMA, CLOSE, SPACE, TAB):
            return at if at > start else FAILED
        if text[at] in (OPEN, OPEN_LIST):
            depth += 1
        elif text[at] in (CLOSE, CLOSE_LIST):
            depth -= 1
        at += 1
    return FAILED


@inline
def code_of(text: Text | bytes, start: int, stop: int) -> int:
    """The FNV-1a hash of some bytes, from a start of 0, which is also the code of no bytes."""
    code = 0
    for at in range(start, stop):
        code = (code ^ int(text[at])) * 0x100000001B3 & (1 << 62) - 1
    return code ^ code >> 32


@inline
def whole_number(text: Text, at: int, digits: int) -> int:
    number = 0
    for i in range(at, at + digits):
        if not ZERO <= text[i] <= ZERO + 9:
            return FAILED
        number = 10 * number + int(text[i]) - ZERO
    return number


@kernel
def unix_time(text: Text, at: int, stop: int) -> float:
    """The time in an ISO 8601 timestamp, taken as UTC unless it has an offset; or else 0."""
    if stop - at < len("2026-01-01T00:00:00"):
        return 0.0
    year, month = whole_number(text, at, 4), whole_number(text, at + 5, 2)
    day, hour = whole_number(text, at + 8, 2), whole_number(text, at + 11, 2)
    minute, second = whole_number(text, at + 14, 2), whole_number(text, at + 17, 2)
    dated = 1970 <= year < 9000 and 1 <= month <= 12 and 1 <= day <= 31
    if not dated or min(hour, minute, second) == FAILED:
        return 0.0
    # Years start in March here, so that a leap day comes last.
    year, month = year - (month < 3), (month + 9) % 12
    days = 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 + day
    time = (((days - 719_469) * 24 + hour) * 60 + minute) * 60.0 + second

    at, digits = at + 19, 0
    if text[at] == DOT:
        while whole_number(text, at + 1 + digits, 1) != FAILED:
            digits += 1
        time += whole_number(text, at + 1, min(digits, 9)) / 10.0 ** min(digits, 9)
        at += 1 + digits
    hours = whole_number(text, at + 1, 2) if text[at] == PLUS or text[at] == MINUS else FAILED
    if hours != FAILED:
        minutes = max(0, whole_number(text, at + 3 + (text[at + 3] == COLON), 2))
        time += (60 * hours + minutes) * (60 if text[at] == MINUS else -60)
    return max(time, 0.0)
