"""`ctcasr.Decoder`: the CTC search, set up from label lists and file names."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Unpack

from ctcasr.core.alphabet import Alphabet
from ctcasr.core.errors import CtcasrError, log
from ctcasr.formats.word_lists import read_lexicon
from ctcasr.lm.load import KenlmModel, load_lm
from ctcasr.lm.model import LanguageModel
from ctcasr.search.ctc import CtcSearch
from ctcasr.search.options import DecodeOptions, DecodeOverrides

DECODERS = ("builtin", "pyctcdecode")


class Decoder(CtcSearch):
    """Turns any CTC model's frames into text.

    `labels` name the columns, as a list or a mapping from token to column; `|`, a space or `▁` marks words.
    `blank` is the blank's column. It can be left out if that label is empty, `_`, `-` or like `<pad>`, or if
    the blank follows the last label. `lm` is an ARPA file, and `lexicon` is a file or list of the only words
    to write. `decoder` may be "pyctcdecode". The other keywords are the fields of `DecodeOptions`.
    """

    def __init__(
        self,
        labels: Sequence[str] | Mapping[str, int] | Alphabet,
        blank: int | None = None,
        lm: str | Path | LanguageModel | None = None,
        *,
        lexicon: str | Path | Iterable[str] | None = None,
        decoder: str = "builtin",
        encoding: str = "utf-8",
        **options: Unpack[DecodeOverrides],
    ) -> None:
        settings = DecodeOptions().changed(**options)
        if decoder not in DECODERS:
            raise CtcasrError(f"Unknown `decoder` {decoder!r}. Choose from {', '.join(DECODERS)}.")
        if isinstance(labels, Mapping):
            tokens = {column: token for token, column in labels.items()}
            labels = [tokens.get(column, "") for column in range(max(tokens, default=0) + 1)]
        if not isinstance(labels, Alphabet):
            labels = Alphabet.from_tokens(list(labels), blank)
        if isinstance(lm, str | os.PathLike):
            lm = load_lm(lm, encoding)
        if isinstance(lm, KenlmModel) and decoder == "builtin":
            log.info(
                "Using pyctcdecode, as %s is a KenLM binary. Its ARPA file would be far faster.", lm.path
            )
            decoder = "pyctcdecode"
        if isinstance(lexicon, str | os.PathLike):
            lexicon = read_lexicon(Path(lexicon), encoding)
        super().__init__(labels, settings, lm, lexicon, pyctcdecode=decoder == "pyctcdecode")
