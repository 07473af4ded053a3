"""Where the sentences and clauses of written text end."""

import re

_CLOSERS = r"[\"'”’»«“)\]」』\s]*$"
_SENTENCE_END = re.compile(r"[.?!…。？！؟।]" + _CLOSERS)
_CLAUSE_END = re.compile(r"[,;:—–，；：、]" + _CLOSERS)
_TITLES = frozenset(
    "mr mrs ms mx dr prof st mt rev fr sr sra srta hon gen col capt lt sgt gov sen rep pres messrs mme mlle "  # noqa: SIM905
    "hr dott sig dhr mevr vs cf e.g i.e z.b bzw".split()
)
"""Abbreviations that stand before another word, and so end no sentence."""
_BEFORE_A_NUMBER = frozenset(["no", "nr", "vol", "fig", "p", "pp", "ch", "art", "approx", "ca"])
_INITIALS = re.compile(r"([^\W\d_]\.)+")
_SENTENCE_OPENERS = frozenset(
    "a an and are but can did do he how i if in is it my no now oh okay she so that the then there they "  # noqa: SIM905
    "this we well what when where who why yeah yes you".split()
)
"""Words that are no one's name, so an initial before them ends its sentence."""


def ends_sentence(word: str, following: str | None = None) -> bool:
    """Whether a word, with its punctuation, ends a sentence. Titles and initials, as in `Mr. J. Lee`, do not.

    `following` is the next word. Pass it only if the text has capitals.
    """
    if not _SENTENCE_END.search(word):
        return False
    bare = word.lstrip("\"'“‘«([")
    letters = re.search(r"\w+", following or "")
    opening = letters[0] if letters else ""
    if opening[:1].islower() and opening.islower():
        return False
    if not bare.endswith("."):
        return True
    name = bare[:-1].lower()
    if name in _TITLES or (name in _BEFORE_A_NUMBER and opening[:1].isdigit()):
        return False
    if _INITIALS.fullmatch(bare) and opening:
        return opening.lower() in _SENTENCE_OPENERS and not _INITIALS.fullmatch(following or "")
    return True


def ends_clause(word: str) -> bool:
    """Whether a word ends in a comma, a dash or the like."""
    return bool(_CLAUSE_END.search(word))
