"""Finding audio files."""

from pathlib import Path

from ctcasr.formats.corpus_folder import AUDIO_SUFFIX


def has_audio_suffix(path: Path) -> bool:
    return bool(AUDIO_SUFFIX.fullmatch(path.suffix))
