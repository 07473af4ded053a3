"""Alignment as NIST's sclite does it. Each text becomes a word network, which `sclite_kernel` aligns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, compress, filterfalse, pairwise, product

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cpdist

from ctcasr.core.errors import CtcasrError
from ctcasr.scoring.alignment import Edits, WordAlignment
from ctcasr.scoring.options import ScoreOptions
from ctcasr.scoring.sclite_kernel import JOIN, Costs, Networks, best_paths
from ctcasr.scoring.sclite_tokens import (
    EMPTY,
    Branch,
    Token,
    TokenIds,
    has_markup,
    is_fragment_match,
    normalize_branch,
    parse_markup,
)
from ctcasr.scoring.word_ids import WordIds, as_sequences
from ctcasr.text.normalize import NORMALIZERS, tidy_spaces

LONGEST = 250_000
"""The most words (or characters) in a text. That takes about 1 GB."""
_ASCII_SPACES = re.compile(r"\s+", re.ASCII)


def align_like_sclite(
    references: Sequence[str], hypotheses: Sequence[str], options: ScoreOptions
) -> WordAlignment:
    """The alignment's texts hold the chosen branches. A skipped optional word is in both, as correct."""
    ids = TokenIds(options)
    said, heard = _networks(references, ids), _networks(hypotheses, ids)
    tokens = list(ids.tokens)
    keys = {token.text: number for number, token in enumerate(tokens)}
    costs = Costs(
        np.array([-1 if token == EMPTY else keys[token.text] for token in tokens], np.int32),
        np.array([token.gap_cost for token in tokens], np.float32),
        np.array(_fragment_pairs(said, heard, tokens) if options.fragments else [], np.int64),
    )
    path = best_paths(said, heard, costs, _most_gaps(said, heard, costs))
    return _alignment(path, ids, len(references))


def _networks(texts: Sequence[str], ids: TokenIds) -> Networks:
    """Most texts are a plain row of words, and are read in bulk. Those with markup are parsed one by one."""
    options = ids.options
    normalize = None if options.normalization == "none" else NORMALIZERS[options.normalization].apply
    marked = np.fromiter(map(has_markup, texts), bool, len(texts))
    if normalize and (options.optional_words or options.fragments):
        marked |= [any(map(ids.is_marked, text.split())) for text in texts]
    rows, row_lengths = _token_rows((normalize or _tidy_ascii_spaces)(list(compress(texts, ~marked))), ids)
    builder, marked_lengths = _NetworkBuilder(ids), []
    for branch in map(parse_markup, compress(texts, marked)):
        first = len(builder.tokens)
        builder.add_branch(
            normalize_branch(branch, normalize, ids.is_marked) if normalize else branch, first - 1
        )
        marked_lengths.append(len(builder.tokens) - first)

    lengths = np.zeros(len(texts), int)
    lengths[~marked], lengths[marked] = row_lengths, marked_lengths
    if lengths.max() > LONGEST:
        raise CtcasrError(
            f"sclite's rules take up to {LONGEST:,} words or characters in one text, and "
            f"{texts[int(lengths.argmax())][:40]!r}... has more. Cut it into utterances."
        )
    parsed = np.repeat(marked, lengths)
    tokens, back = np.empty(len(parsed), np.int32), np.ones(len(parsed), np.int32)
    tokens[~parsed], tokens[parsed], back[parsed] = rows, builder.tokens, builder.back
    firsts = np.cumsum(lengths) - lengths  # Each network gets its start step here.
    starts = np.append(0, np.cumsum(lengths + 1))
    return Networks(np.insert(tokens, firsts, JOIN), np.insert(back, firsts, 0), starts)


def _tidy_ascii_spaces(texts: Sequence[str]) -> list[str]:
    """To sclite, only ASCII white space parts words."""
    joined = " ".join(["", *filter(None, texts), ""])
    if not any(space in joined for space in ("\t", "\n", "\r", "\f", "\v", "  ")):
        return list(texts)
    tidy = tidy_spaces(texts)
    return [
        text if text == tidied else _ASCII_SPACES.sub(" ", text).strip(" ")
        for text, tidied in zip(texts, tidy, strict=True)
    ]


def _token_rows(texts: list[str], ids: TokenIds) -> tuple[np.ndarray, np.ndarray]:
    """The token ids of texts without markup, in one array, and the number of tokens in each text."""
    word_ids = WordIds()
    words, lengths = word_ids.encode(texts)
    spellings = list(map(ids.__getitem__, word_ids.words))
    tokens = np.fromiter(chain.from_iterable(spellings), np.int32)
    if not ids.options.characters:  # Then each word is one token, except for the gap, whose id is 0.
        return tokens[words - 1], lengths
    sizes = np.fromiter(map(len, spellings), int)
    ends = np.append(0, np.cumsum(sizes[words]))
    offsets = np.repeat(np.cumsum(sizes)[words] - ends[1:], sizes[words])
    return tokens[offsets + np.arange(len(offsets))], np.diff(ends[np.cumsum(lengths)], prepend=0)


@dataclass
class _NetworkBuilder:
    """Lays out parsed texts as the kernel's steps."""

    ids: TokenIds
    tokens: list[int] = field(default_factory=list)
    back: list[int] = field(default_factory=list)

    def add_branch(self, branch: Branch, last: int) -> int:
        """Continue from the step `last`, and return the final step."""
        for item in branch:
            if isinstance(item, str):
                for token in self.ids[item]:
                    last = self._add_step(token, last)
                continue
            first, *others = _in_order_of_preference(item, self.ids)
            entry, last = last, self.add_branch(first, last)
            for other in others:
                self.add_branch(other, entry)
                last = self._add_step(JOIN, last)
        return last

    def _add_step(self, token: int, source: int) -> int:
        step = len(self.tokens)
        self.tokens.append(token)
        self.back.append(step - source)
        return step


def _in_order_of_preference(branches: list[Branch], ids: TokenIds) -> list[Branch]:
    """The branches in the order in which sclite tries them. The first wins a tie.

    That is the written order, except for branches whose last word is cut into characters. These come last:
    first those of one word, then the longer ones in reverse.
    """

    def is_cut(branch: Branch) -> bool:
        return isinstance(branch[-1], str) and len(ids[branch[-1]]) > 1

    whole, cut = list(filterfalse(is_cut, branches)), list(filter(is_cut, branches))
    return whole + [each for each in cut if len(each) == 1] + [each for each in cut[::-1] if len(each) > 1]


def _fragment_pairs(said: Networks, heard: Networks, tokens: list[Token]) -> list[int]:
    """The sorted codes of the token pairs that match because one is a fragment of the other."""
    fragments = {number for number, token in enumerate(tokens) if token.is_fragment}
    pairs: set[tuple[int, int]] = set()
    for utterance in range(len(said.starts) - 1 if fragments else 0):
        left, right = ({*side.tokens_of(utterance).tolist()} - {JOIN} for side in (said, heard))
        pairs.update(product(left & fragments, right), product(left, right & fragments))
    return sorted(a * len(tokens) + b for a, b in pairs if is_fragment_match(tokens[a].text, tokens[b].text))


def _most_gaps(said: Networks, heard: Networks, costs: Costs) -> np.ndarray:
    """An upper limit on the insertions and deletions of each best path.

    The alignment with the fewest edits costs at most 4 an edit. The best path costs no more than that, and
    each of its gaps costs 3. This holds only for texts without alternations and optional words.
    """
    ordinary = np.append(costs.gaps == 3, False)  # JOIN indexes the last item.
    is_plain, sequences = np.ones(len(said.starts) - 1, bool), []
    for side in (said, heard):
        is_plain &= np.add.reduceat(~ordinary[side.tokens], side.starts[:-1], dtype=np.int32) == 1
        ids = np.append(np.maximum(side.tokens[1:], 1), np.int32(0))
        ids[side.starts[1:] - 1] = 0  # Each start step ends the text before it.
        sequences.append(as_sequences(ids))
    edits = cpdist(*sequences, scorer=Levenshtein.distance, score_hint=64, dtype=np.int64)
    return np.where(is_plain, edits * 4 // 3, np.diff(said.starts) + np.diff(heard.starts))


def _alignment(path: np.ndarray, ids: TokenIds, size: int) -> WordAlignment:
    """Turn the kernel's columns into texts and errors."""
    words = np.array([token.text for token in ids.tokens], object)
    optional = np.array([token.optional for token in ids.tokens])
    has_word = np.maximum(path[0], path[1]) > ids.tokens[EMPTY]
    said, heard, correct, utterances = path if has_word.all() else path.compress(has_word, axis=1)
    wrong = np.flatnonzero(correct == 0)
    present = np.maximum(said[wrong], heard[wrong])
    skipped = (np.minimum(said[wrong], heard[wrong]) == 0) & optional[present]
    said[wrong[skipped]] = heard[wrong[skipped]] = present[skipped]
    wrong = wrong[~skipped]
    first_columns = np.searchsorted(utterances, np.arange(size + 1, dtype=np.int32))

    def words_before(tokens: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return columns - np.flatnonzero(tokens == 0).searchsorted(columns)

    def texts(tokens: np.ndarray) -> list[str]:
        row = words.take(tokens[tokens != 0]).tolist()
        return [" ".join(row[a:b]) for a, b in pairwise(words_before(tokens, first_columns).tolist())]

    starts = words_before(said, first_columns)
    positions = words_before(said, wrong) - starts[utterances[wrong]]
    edits = Edits(words, utterances[wrong], positions, said[wrong], heard[wrong])
    return WordAlignment(texts(said), texts(heard), np.diff(starts), edits)
