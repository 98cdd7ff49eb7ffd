"""The bulk path for evidence: a compiled scanner for lines that hold one plain statement.

It only splits lines into words and numbers the words. The reader checks each distinct word against the grammar,
and gives the grammar every line that is in any way unusual.
"""

from __future__ import annotations

import numpy as np

from pymln.logic.database import FALSE, TRUE, UNKNOWN
from pymln.support.jit import helper, kernel
from pymln.support.prefetch import AHEAD, prefetch

FUNCTION, UNUSUAL = 3, 4
NEWLINE, SPACE, TAB, QUOTE, BACKSLASH, SLASH, OPEN, CLOSE, COMMA, BANG, QUERY, EQUAL = b'\n \t"\\/(),!?='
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


@kernel
def split_lines(
    text: np.ndarray, at: int, stop: int, offset: np.ndarray, kind: np.ndarray, shape: np.ndarray, spans: np.ndarray
) -> tuple[int, int]:
    """Scan the lines of text[at:stop], which ends in a newline. Returns the numbers of statements and words.

    Per statement: its offset, its kind (a state, FUNCTION or UNUSUAL), and shape = (first word, arguments, has value).
    Its words are the name, the arguments and the value; for a function, the result comes before the name.
    """
    statements = words = 0
    while at < stop:
        at = _skip_blanks(text, at)
        start, first = at, words
        what = FALSE if text[at] == BANG else UNKNOWN if text[at] == QUERY else TRUE
        at += what != TRUE
        follows = OPEN  # the punctuation that may come after the next word
        arguments = valued = 0
        plain = False
        while True:
            at = _skip_blanks(text, at)
            end = _word_end(text, at)
            if end > at:
                spans[words, 0], spans[words, 1] = at, end
                words += 1
            if follows == NEWLINE:
                valued = end > at
                at = _skip_blanks(text, end)
                plain = not (valued and what == FUNCTION)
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
            if not (plain and finished):
                what, words = UNUSUAL, first
            offset[statements], kind[statements] = start, what
            shape[statements, 0], shape[statements, 1], shape[statements, 2] = first, arguments, valued
            statements += 1
        while text[at] != NEWLINE:
            at += 1
        at += 1
    return statements, words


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
