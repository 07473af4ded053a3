from ctcasr.core.types import Frames
from ctcasr.heads.search import HeadSearch
from ctcasr.search.options import DecodeOptions


class HeadDecoder(HeadSearch):
    """Takes the encoder's states as extra columns, until its callers use `Frames`."""

    def __init__(self, alphabet, head, emit, lm=None, lexicon=None, ctc_weight=None, **given):  # type: ignore
        from importlib import import_module

        search = import_module("ctcasr.api.search")
        from ctcasr.heads.character_lm import CharacterLm

        kind = "lstm" if isinstance(lm, CharacterLm) else "ngram" if lm else None
        options = DecodeOptions(**(search._HEAD_DEFAULTS[kind] if head else search._LSTM_DEFAULTS) | given)
        super().__init__(alphabet, options, head, emit, lm, lexicon, ctc_weight)
        self._labels = len(alphabet)

    def begin(self):  # type: ignore
        stream, n = super().begin(), self._labels
        feed = stream.feed
        stream.feed = lambda f: feed(Frames(f[:, :n], f[:, n:]))
        return stream
