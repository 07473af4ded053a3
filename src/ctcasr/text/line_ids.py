"""The one rule for whether the first word of each line is an utterance id, as in Kaldi's `text`."""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from itertools import islice, pairwise

SAMPLE_LINES = 200
"""How many lines are looked at to tell what a file holds."""
_MANY_LINES = 30
"""This many sentences would not all start with different words."""
_AMOUNT = re.compile(r"\W*[1-9][\d.,:]*(?:st|nd|rd|th|s|am|pm)?\W*|0|0\.\d+", re.IGNORECASE)
_ID_SIGN = re.compile(r"\d|[^\W_]_+[^\W_]|\w/\w+/|\.(?:wav|flac|mp3|m4a|ogg|opus)$", re.IGNORECASE)
_HEADING = re.compile(r"\s*$|#(?!\S*\d)|;;|(?:utt\w*|id|key)\s+(?:text|transcript\w*)\s*$", re.IGNORECASE)
_SENTENCE = re.compile(r"\s+[A-Z].*[.?!]")
_COMMON_OPENER = re.compile(
    r"(?:the|an?|and|but|so|i|we|you|he|she|it|they|this|that|there|what|how|if|in|my|yes|no|oh|well|ok|okay"
    r"|hi|hello|good|thanks?|please)(?:['’]\w+)?\W*|.*[,.!?]",
    re.IGNORECASE,
)


def first_words_are_ids(
    lines: Iterable[str], *, known_ids: Collection[str] = (), partner: Iterable[str] = ()
) -> bool | None:
    """Whether the lines start with ids, or None if that is ambiguous, which the caller must tell the user.

    `known_ids` are the ids of another file about the same recordings. `partner` is the lines of such a file,
    if it is not known whether they start with ids either.
    """
    rows = _sample(lines)
    firsts = _first_words(rows)
    alone = _judge_alone(rows, firsts)
    if alone or not rows:
        return alone or bool(known_ids)
    if known_ids:
        known = set(map(str.casefold, known_ids))
        matches = [first.casefold() in known for first in firsts]
        return matches[0] if len(known) == 1 else 2 * sum(matches) >= min(len(firsts), len(known))
    if partner_firsts := _first_words(_sample(partner)):
        together = _are_distinct(firsts) and _judge_together(rows, firsts, partner_firsts)
        return alone if together is False else together
    return alone


def heading_length(lines: Iterable[str]) -> int:
    """How many lines at the top are blank, comments, or a header such as `utt_id text`."""
    count = 0
    for line in lines:
        if not _HEADING.match(line):
            break
        count += 1
    return count


def looks_like_id(word: str) -> bool:
    """Whether a word has a digit, an underscore, folders or an audio file's extension."""
    return bool(_ID_SIGN.search(word))


def often_starts_sentences(word: str) -> bool:
    """Whether a word is one such as `the` or `Well,`, which nobody chooses as an id."""
    return bool(_COMMON_OPENER.fullmatch(word))


def most(conditions: Iterable[object]) -> bool:
    """Whether more than half are true."""
    results = list(map(bool, conditions))
    return 2 * sum(results) > len(results)


def _sample(lines: Iterable[str]) -> list[str]:
    return [line.strip()[:1000] for line in islice((x for x in lines if not _HEADING.match(x)), SAMPLE_LINES)]


def _first_words(rows: Sequence[str]) -> list[str]:
    return [row.split(None, 1)[0] for row in rows]


def _are_distinct(firsts: Sequence[str]) -> bool:
    """Ids do not repeat, apart from a mistake or two."""
    return len(firsts) - len(set(firsts)) <= (len(firsts) > 2) + len(firsts) // 20


def _are_numbered(rows: Sequence[str], firsts: Sequence[str]) -> bool:
    """Whether each row starts with a whole number, and the rows are more than strings of digits."""
    numbers = all(first.isdecimal() and len(first) < 20 for first in firsts)
    return len(rows) > 1 and numbers and not most(row.replace(" ", "").isdigit() for row in rows)


def _judge_alone(rows: list[str], firsts: list[str]) -> bool | None:
    """First words such as `utt1`, `84-121-0` and `0007`, or before a tab, cannot be speech."""
    if most(looks_like_id(first) and not _AMOUNT.fullmatch(first) for first in firsts):
        return True if 2 * len(set(firsts)) >= len(firsts) else None  # A call sign starts many lines.
    tabbed = all(row == first or row[len(first)] == "\t" for row, first in zip(rows, firsts, strict=True))
    if tabbed and rows != firsts:
        return True
    if _are_numbered(rows, firsts) and _are_distinct(firsts):
        counting = len(rows) > 2 and all(b == a + 1 for a, b in pairwise(map(int, firsts)))
        return True if counting or len(rows) >= _MANY_LINES else None
    return False


def _stands_apart(first: str, rest: str) -> bool:
    """Whether a line's first word is not written in the style of the rest, so that it starts no sentence."""
    if first.islower() and (rest.isupper() or _SENTENCE.match(rest)):
        return True
    if (
        first[-1].isalnum()
        and re.search(r"\w[-.]\w", first)
        and rest.replace(" ", "").replace("'", "").isalpha()
    ):
        return rest.islower() or rest.isupper()
    second = "".join(rest.split()[:1])
    opens = second.istitle() and second.isalpha() and len(second) > 1 and often_starts_sentences(second)
    return first[-1].isalnum() and opens and not rest.istitle()


def _judge_together(rows: list[str], ours: list[str], theirs: list[str]) -> bool | None:
    """Whether first words that could be speech, such as `7` or `interview`, are ids in both files."""
    shared = set(ours) & set(theirs)
    if rows == ours or not _are_distinct(theirs):
        return False
    if _are_numbered(rows, ours) and all(map(str.isdigit, theirs)):
        return True
    if 2 * len(shared) <= min(len(ours), len(theirs)):
        return False
    order = [list(dict.fromkeys(first for first in firsts if first in shared)) for firsts in (ours, theirs)]
    reordered = order[0] != order[1] and len(set(ours)) == len(ours)
    same_stem = len(os.path.commonprefix(ours)) > 2 and len(set(ours)) > 1
    many = len(shared) >= _MANY_LINES and shared == set(theirs)
    sentence_follows = all(
        _stands_apart(first, row[len(first) :]) for row, first in zip(rows, ours, strict=True)
    )
    ordinary = most(map(often_starts_sentences, ours))
    if reordered or same_stem or many or (sentence_follows and not (ordinary and len(rows) == 1)):
        return True
    return None if ours == theirs and len(shared) == len(ours) and not ordinary else False
