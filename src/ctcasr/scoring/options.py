"""Everything that can change a score."""

from dataclasses import dataclass

from ctcasr.core.errors import CtcasrError
from ctcasr.text.normalize import NORMALIZERS

_SCLITE_FLAGS = {
    "optional_words": "-D",
    "fragments": "-F",
    "case_sensitive": "-s",
    "characters": "-c",
    "keep_ascii_words": "NOASCII",
    "drop_hyphens": "DH",
    "overlap_only": "-m ref hyp",
}


@dataclass(frozen=True)
class ScoreOptions:
    normalize: str | None = None
    """`none`, `basic`, `english` or `whisper`. The default is `basic`, and with `sclite` it is `none`."""
    sclite: bool = False
    """Count as NIST's sclite does. The remaining options are its flags."""
    optional_words: bool = False
    fragments: bool = False
    case_sensitive: bool = False
    characters: bool = False
    keep_ascii_words: bool = False
    drop_hyphens: bool = False
    overlap_only: bool = False

    def __post_init__(self) -> None:
        if self.normalization not in NORMALIZERS:
            raise CtcasrError(f"Unknown `normalize` {self.normalize!r}. Use {', '.join(NORMALIZERS)}.")
        for name in self._flags():
            if not self.sclite:
                raise CtcasrError(f"`{name}` is one of sclite's flags. Add `sclite=True`.")
            if name in ("keep_ascii_words", "drop_hyphens") and not self.characters:
                raise CtcasrError(f"`{name}` changes how characters are counted. Add `characters=True`.")

    @property
    def normalization(self) -> str:
        return self.normalize or ("none" if self.sclite else "basic")

    @property
    def normalization_version(self) -> int:
        return NORMALIZERS[self.normalization].version

    @property
    def alignment(self) -> str:
        flags = [_SCLITE_FLAGS[name] for name in self._flags()]
        return " ".join(["sclite", *flags]) if self.sclite else "levenshtein"

    def _flags(self) -> list[str]:
        return [name for name in _SCLITE_FLAGS if getattr(self, name)]
