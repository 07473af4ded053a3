"""Where results go: standard output, one file, or a folder with a file for each recording."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ctcasr.core.errors import CtcasrError
from ctcasr.core.files import replacing
from ctcasr.core.hashing import file_stamp
from ctcasr.core.nbest import NBest
from ctcasr.core.outputs import check_output
from ctcasr.core.types import Transcript, Utterance
from ctcasr.formats.audio_files import has_audio_suffix
from ctcasr.formats.ids import file_id
from ctcasr.formats.provenance import Provenance
from ctcasr.formats.writers import FORMATS, choose_format

_UNSAFE_IN_A_NAME = re.compile(r'[\x00-\x1f/\\:*?"<>|]|^\.')
_LONGEST_NAME = 240
"""A name of this many bytes leaves room for a number and an extension."""


@dataclass(frozen=True)
class Destination:
    """A format, and a file for each id, or else one `file`, or else standard output."""

    format: str
    file: Path | None = None
    files: dict[str, Path] | None = None

    @property
    def paths(self) -> list[Path]:
        return [self.file] if self.file else list((self.files or {}).values())

    def check(self) -> None:
        """Refuse, before any long work, to write over a file that this run has read."""
        for path in self.paths:
            check_output(path, overwrite=True)

    def write(
        self,
        results: Iterable[Transcript | NBest],
        overwrite: bool = False,
        on_clash: Callable[[CtcasrError], None] | None = None,
    ) -> None:
        """Write each result as it comes. If none comes, an earlier file stays as it is.

        The user does not choose the names in a folder. So unless `overwrite` is set, a file there that holds
        something else, such as corrected subtitles, stays. That raises an error, or goes to `on_clash`.
        """
        texts = ((result.id, FORMATS[self.format].render(result)) for result in results)
        if self.files is not None:
            for name, text in texts:
                if _may_write(self.files[name], text, overwrite, on_clash):
                    _write(self.files[name], text)
        elif self.file:
            # The file is opened before the first result is awaited, so that a bad place is refused at once.
            with suppress(StopIteration), replacing(self.file) as scratch, scratch.open("wb") as file:
                file.write(_encoded(next(texts)[1]))
                file.writelines(_encoded(text) for _, text in texts)
        else:
            for _, text in texts:
                sys.stdout.write(text)
                sys.stdout.flush()

    def write_resumable(
        self,
        results: Iterable[Transcript | NBest],
        utterances: Sequence[Utterance],
        provenance: Provenance,
        overwrite: bool,
        on_clash: Callable[[CtcasrError], None] | None,
    ) -> None:
        """Write to the folder as `write` does, and record what each file was made from."""
        assert self.files is not None
        stamped = {part.id: (part, file_stamp(part.audio)) for part in utterances}
        for result in results:
            path, text = self.files[result.id], FORMATS[self.format].render(result)
            if _may_write(path, text, overwrite, on_clash):
                provenance.forget(path)
                _write(path, text)
                provenance.record(path, *stamped[result.id])


def _may_write(
    path: Path, text: str, overwrite: bool, on_clash: Callable[[CtcasrError], None] | None
) -> bool:
    if overwrite or not path.is_file() or path.read_bytes() == _encoded(text):
        return True
    error = CtcasrError(
        f"{path} holds another text: it was edited, or made from other audio or with other options. "
        "Add `overwrite=True`, or use a new folder."
    )
    if on_clash is None:
        raise error
    on_clash(error)
    return False


def _write(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(_encoded(text))


def plan(
    utterances: Sequence[Utterance],
    format_name: str | None,
    output: str | os.PathLike[str] | None,
    several: bool,
    default: str = "txt",
) -> Destination:
    """Settle what a format and an output's name mean. `several` is true for a batch of any size."""
    path = None if output is None or output == "-" else Path(output)
    folder = path is not None and (str(output).endswith(("/", os.sep)) or path.is_dir())
    if path and not folder and has_audio_suffix(path):  # This is what `-o *.wav` would give.
        raise CtcasrError(f"The output {path} is named like a recording. Give it an extension such as .txt.")
    name = choose_format(
        format_name, None if folder else path, "kaldi" if several and not folder else default
    )
    needs_folder = several and not FORMATS[name].names_recordings
    if path and (folder or (needs_folder and not path.suffix and not path.exists())):
        return Destination(name, files=_output_files(path, utterances, FORMATS[name].suffix))
    if needs_folder and name == "txt":
        return Destination("kaldi", path)
    if needs_folder and len(utterances) > 1:
        raise CtcasrError(f"One {name} file holds one recording. Add `output='FOLDER/'` for a file for each.")
    return Destination(name, path)


def _encoded(text: str) -> bytes:
    """An id keeps the bytes of a file name that is not UTF-8."""
    return text.encode("utf-8", "surrogateescape")


def _output_files(folder: Path, utterances: Sequence[Utterance], suffix: str) -> dict[str, Path]:
    """A file for each id: directly inside `folder`, and distinct even where letter case does not count."""
    files, taken = {}, set()
    for utterance in utterances:
        # A player finds subtitles by the recording's exact name, which the file system already accepts.
        is_file_name = utterance.id == file_id(utterance.audio)
        stem = utterance.audio.stem if is_file_name else _UNSAFE_IN_A_NAME.sub("_", utterance.id) or "_"
        whole = _encoded(stem)
        if len(whole) > _LONGEST_NAME:
            whole = whole[:_LONGEST_NAME].decode(errors="ignore").encode()
        name, number = (stem := os.fsdecode(whole)), 1
        while name.casefold() in taken:
            number += 1
            name = f"{stem}-{number}"
        taken.add(name.casefold())
        files[utterance.id] = folder / f"{name}{suffix}"
    return files
