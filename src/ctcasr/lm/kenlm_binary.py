"""KenLM's binary models, read through the `kenlm` extra."""

import mmap
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np

from ctcasr.core.errors import CtcasrError
from ctcasr.lm.model import LanguageModel, Sentence

INSTALL = "Install it with: pip install 'ctcasr[kenlm]' && pip install --no-deps pyctcdecode"


def is_kenlm_binary(path: Path) -> bool:
    if path.is_file():  # reading from a pipe would use up its start
        with suppress(OSError), path.open("rb") as file:
            return file.read(12) == b"mmap lm http"
    return False


class KenlmModel(LanguageModel):
    """A binary holds hashes in place of n-grams, so only KenLM can query it."""

    def __init__(self, path: Path, original: Path | None = None) -> None:
        """`path` may be a plain copy of an `original` ARPA file."""
        try:
            import kenlm
        except ImportError:
            raise CtcasrError(f"{path} is a KenLM binary. {INSTALL}, or give the ARPA file.") from None
        config = kenlm.Config()
        config.show_progress, config.arpa_complain = False, kenlm.ARPALoadComplain.NONE
        try:
            self.model = kenlm.Model(str(path), config)
        except OSError:
            raise CtcasrError(
                f"KenLM cannot load {original or path}. Use the builtin decoder, with an ARPA file."
            ) from None
        self.path = path
        self.order = self.model.order

    @cached_property
    def vocabulary(self) -> list[str]:
        """The words end the file, each followed by a zero byte, with `<unk>` first."""
        assert self.path
        with self.path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            start = data.rfind(b"<unk>\0")
            if start < 0:
                raise CtcasrError(f"{self.path} is a KenLM binary without its words. Give the ARPA file.")
            words = data[start:].decode(errors="replace").split("\0")
        return [word for word in words if word not in ("", "<unk>", "<s>", "</s>")]

    def word_scores(self, words: Sentence, bos: bool = True, eos: bool = True) -> np.ndarray:
        spelled = [self._spelling(w) or w for w in (words.split() if isinstance(words, str) else words)]
        return np.array([entry[0] for entry in self.model.full_scores(" ".join(spelled), bos, eos)])

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.vocabulary)}
