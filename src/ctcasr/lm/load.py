"""Finding a language model's file and loading it: an ARPA file or a KenLM binary."""

import mmap
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np

from ctcasr.core.errors import CtcasrError, log
from ctcasr.core.files import bundled, naming_faults
from ctcasr.core.outputs import note_input
from ctcasr.lm.cache import CacheKey, Contents, cached
from ctcasr.lm.model import LanguageModel, NgramModel, NgramTrie, Sentence

BUNDLED = "trigram.arpa"
INSTALL = "Install it with: pip install 'ctcasr[kenlm]' && pip install --no-deps pyctcdecode"


def bundled_lm() -> Path:
    """The trigram that ships with the package."""
    for path in sorted(bundled("lm").glob(f"{BUNDLED}*")):
        return path
    raise CtcasrError(
        f"This installation has no bundled {BUNDLED}. Reinstall ctcasr, or name a file with `lm`."
    )


def find_lm(name: str | Path) -> Path:
    """The file of that name, or else the bundled model if the name is `trigram.arpa`."""
    path = Path(name).expanduser()
    if path.exists():
        return path
    if path == Path(BUNDLED):
        log.info("Using the bundled %s, as there is no file of that name here.", BUNDLED)
        return bundled_lm()
    raise CtcasrError(f"There is no language model {name}. Check the path, or use the bundled {BUNDLED}.")


def load_lm(name: str | Path, encoding: str = "utf-8") -> LanguageModel:
    """Load an ARPA file, compressed or not, or with the `kenlm` extra a KenLM binary."""
    path = find_lm(name)
    note_input(path)
    if path.is_dir():
        raise CtcasrError(
            f"{name} is a folder, and this needs an ARPA file. "
            "A model from `lm train` works in transcribe, stream, rescore and lm eval."
        )
    return KenlmModel(path) if is_kenlm_binary(path) else load_arpa(path, encoding)


def load_arpa(path: Path, encoding: str = "utf-8") -> NgramModel:
    """Parse an ARPA file, or map its arrays from the cache."""

    def parse() -> Contents:
        from ctcasr.lm.arpa import read_arpa

        model, warnings = read_arpa(path, encoding)
        arrays = {"spellings": model.spellings, **model.trie._asdict()}
        return arrays, (model.starts, model.bos, model.eos, model.unknown, warnings)

    with naming_faults(path, encoding):
        key = CacheKey.of(path, encoding)
    arrays, (starts, bos, eos, unknown, warnings) = cached(key, "arpa", parse)
    spellings = arrays.pop("spellings")
    model = NgramModel(NgramTrie(**arrays), spellings, starts, bos, eos, unknown, key)
    model.path = path
    for warning in warnings:
        log.warning("%s %s.", path, warning)
    return model


def is_kenlm_binary(path: Path) -> bool:
    if path.is_file():  # Reading from a pipe would use up its first bytes.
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
        spelled = [self.spelling(w) or w for w in (words.split() if isinstance(words, str) else words)]
        return np.array([entry[0] for entry in self.model.full_scores(" ".join(spelled), bos, eos)])

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.vocabulary)}
