"""The bulk path for evidence: a compiled scanner for lines that hold one plain statement.

It only splits lines into words and numbers the words. The reader checks each distinct word against the grammar,
and gives the grammar every line that is in any way unusual.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pymln.logic.database import FALSE, TRUE, UNKNOWN
from pymln.support.jit import helper, kernel
from pymln.support.prefetch import AHEAD, prefetch

FUNCTION, UNUSUAL = 3, 4
NO_NUMBER, VALUE, PROBABILITY = 0, 1, 2
NEWLINE, SPACE, TAB, QUOTE, BACKSLASH, SLASH, OPEN, CLOSE, COMMA, BANG, QUERY, EQUAL = b'\n \t"\\/(),!?='
ZERO, NINE, PERIOD, PLUS, MINUS, SMALL_E, CAPITAL_E = b"09.+-eE"
_IN_WORD = np.array([chr(byte).isalnum() or chr(byte) in "_'-.+" or byte > 127 for byte in range(256)])


@helper
def _skip_blanks(text: np.ndarray, at: int) -> int:
    while text[at] == SPACE or text[at] == TAB:
        at += 1
    return at


@helper
def _word_end(text: np.ndarray, at: int) -> int:
    """The end of the word or string that starts at `at`; `at` itself if none does."""
    end = at
    if text[at] == QUOTE:
        end += 1
        while text[end] != QUOTE:
            if text[end] == BACKSLASH:
                end += 1
            if text[end] == NEWLINE:
                return at
            end += 1
        return end + 1
    while _IN_WORD[text[end]]:
        end += 1
    return end


@helper
def _skip_digits(text: np.ndarray, at: int) -> int:
    while ZERO <= text[at] <= NINE:
        at += 1
    return at


@helper
def _probability_end(text: np.ndarray, at: int) -> int:
    """The end of the number at `at`, if a blank and a literal follow it; otherwise `at` itself."""
    end = _skip_digits(text, at)
    has_period = text[end] == PERIOD
    end = _skip_digits(text, end + has_period)
    if end == at + has_period:  # no digits
        return at
    if text[end] == SMALL_E or text[end] == CAPITAL_E:
        exponent = end + 1 + (text[end + 1] == PLUS or text[end + 1] == MINUS)
        end = _skip_digits(text, exponent)
        if end == exponent:
            return at
    after = _skip_blanks(text, end)
    return end if after > end and (_IN_WORD[text[after]] or text[after] == BANG) else at


class Scan(NamedTuple):
    """What `split_lines` fills in. A statement's words are the name, the arguments and the value.

    For a function, the result comes before the name.
    """

    offset: np.ndarray  # int64[statement]
    kind: np.ndarray  # int8[statement]: a state, FUNCTION or UNUSUAL
    shape: np.ndarray  # int64[statement, 3]: its first word, its arguments, and NO_NUMBER, VALUE or PROBABILITY
    spans: np.ndarray  # int64[word, 2]
    digits: np.ndarray  # uint8: the probabilities, each followed by a blank. They hardly repeat, so they are no words


@kernel
def split_lines(text: np.ndarray, at: int, stop: int, scan: Scan) -> tuple[int, int, int]:
    """Scan the lines of text[at:stop], which ends in a newline. Returns the numbers of statements, words and digits."""
    offset, kind, shape, spans, digits = scan
    statements = words = used = 0
    while at < stop:
        at = _skip_blanks(text, at)
        start, first = at, words
        number_end = _probability_end(text, at)
        at = _skip_blanks(text, number_end)
        what = FALSE if text[at] == BANG else UNKNOWN if text[at] == QUERY else TRUE
        at += what != TRUE
        follows = OPEN  # the punctuation that may come after the next word
        arguments, number = 0, NO_NUMBER
        plain = False
        while True:
            at = _skip_blanks(text, at)
            end = _word_end(text, at)
            if end > at:
                spans[words, 0], spans[words, 1] = at, end
                words += 1
            if follows == NEWLINE:
                number = VALUE if end > at else NO_NUMBER
                at = _skip_blanks(text, end)
                plain = not (number == VALUE and what == FUNCTION)
                break
            if end == at:
                break
            at = _skip_blanks(text, end)
            arguments += follows == COMMA
            if text[at] == EQUAL and what == TRUE and words == first + 1:
                what = FUNCTION
            elif text[at] == follows:
                follows = COMMA
            elif text[at] == CLOSE and follows == COMMA:
                follows = NEWLINE
            else:
                plain = follows == OPEN and what != FUNCTION
                break
            at += 1
        finished = text[at] == NEWLINE or (text[at] == SLASH and text[at + 1] == SLASH)
        if not (finished and at == start):
            is_soft = number_end > start
            if not (plain and finished) or (is_soft and (number == VALUE or what == FUNCTION)):
                what, words = UNUSUAL, first
            elif is_soft:
                for index in range(start, number_end + 1):
                    digits[used] = text[index]
                    used += 1
                number = PROBABILITY
            offset[statements], kind[statements] = start, what
            shape[statements, 0], shape[statements, 1], shape[statements, 2] = first, arguments, number
            statements += 1
        while text[at] != NEWLINE:
            at += 1
        at += 1
    return statements, words, used


@kernel
def number_words(
    text: np.ndarray, spans: np.ndarray, table: np.ndarray, lexicon: np.ndarray, used: int, count: int, ids: np.ndarray
) -> tuple[int, int]:
    """Give each word the number of its first appearance. Returns the new `used` and `count`.

    `lexicon[:used]` holds the `count` known words, each followed by a newline. A slot of `table` holds a word's offset
    there and its number, or -1.
    """
    mask = len(table) - 1
    for word in range(len(spans)):  # until its turn, a word's place in `ids` holds its slot
        digest = np.uint64(14695981039346656037)
        for at in range(spans[word, 0], spans[word, 1]):
            digest = (digest ^ np.uint64(text[at])) * np.uint64(1099511628211)
        ids[word] = np.int64((digest * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(24)) & mask
    for word in range(len(spans)):
        prefetch(table, ids[min(word + 4 * AHEAD, len(ids) - 1)])
        prefetch(lexicon, table[ids[min(word + 2 * AHEAD, len(ids) - 1)], 0])
        first, length, slot = spans[word, 0], spans[word, 1] - spans[word, 0], np.int64(ids[word])
        while table[slot, 0] >= 0:
            known, index = table[slot, 0], 0
            while index < length and lexicon[known + index] == text[first + index]:
                index += 1
            if index == length and lexicon[known + index] == NEWLINE:
                break
            slot = (slot + 1) & mask
        if table[slot, 0] < 0:
            table[slot, 0], table[slot, 1] = used, count
            for index in range(length):
                lexicon[used + index] = text[first + index]
            lexicon[used + length] = NEWLINE
            used, count = used + length + 1, count + 1
        ids[word] = table[slot, 1]
    return used, count
