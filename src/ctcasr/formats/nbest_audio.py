"""Finds the recording of each list: in a corpus, where the list says, or beside the lists."""

import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path

from ctcasr.core.errors import CtcasrError, log
from ctcasr.core.nbest import NBest
from ctcasr.core.outputs import note_input
from ctcasr.core.types import Utterance
from ctcasr.formats.audio_files import has_audio_suffix, listed_path
from ctcasr.formats.ids import file_id

type ReadCorpus = Callable[[Path], list[Utterance]]


def from_corpus(lists: list[NBest], corpus: Sequence[Utterance], source: object, subset: bool) -> list[NBest]:
    """A transcribed corpus that holds under half of the ids is taken to be a chosen subset."""
    by_id = {part.id: part for part in corpus}
    chosen = 2 * len(corpus) < len(lists) and all(part.text is not None for part in corpus)
    lists = covered(lists, by_id, f"audio in {source}", subset or chosen)
    return _checked([replace(nbest, audio=by_id[nbest.id]) for nbest in lists])


def named_or_beside(lists: list[NBest], path: Path, read: ReadCorpus, subset: bool) -> list[NBest]:
    """Either every list gets its audio, or none is named and none lies beside `path`."""
    folder = path if path.is_dir() else path.parent
    if not all(nbest.audio for nbest in lists):
        beside = _beside(folder, read)
        lists = [replace(nbest, audio=nbest.audio or beside.get(nbest.id)) for nbest in lists]
    if not (known := {nbest.id for nbest in lists if nbest.audio}):
        return lists
    return _checked(
        [_located(nbest, folder) for nbest in covered(lists, known, f"audio in {folder}", subset)]
    )


def covered(lists: list[NBest], ids: Collection[str], what: str, subset: bool) -> list[NBest]:
    """The lists with those ids. Unless a `subset` is wanted, that must be all of them."""
    kept = [nbest for nbest in lists if nbest.id in ids]
    if missing := [nbest.id for nbest in lists if nbest.id not in ids]:
        problem = f"{len(missing)} of {len(lists)} lists have no {what}, such as {missing[0][:80]!r}."
        if not kept:
            raise CtcasrError(f"{problem} The ids must match, and one there is {next(iter(ids), '')[:80]!r}.")
        if not subset:
            raise CtcasrError(f"{problem} Add what is missing, or leave them out with `subset=True`.")
        log.warning("%s They are left out.", problem)
    return kept


def _beside(folder: Path, read: ReadCorpus) -> dict[str, Utterance]:
    if (folder / "wav.scp").is_file():
        return {part.id: part for part in read(folder)}
    files = [path for path in sorted(folder.iterdir()) if has_audio_suffix(path)]
    return {file_id(path): Utterance(file_id(path), path.absolute()) for path in files}


def _located(nbest: NBest, folder: Path) -> NBest:
    """A relative path starts at the lists' folder or the working directory. The file may have moved."""
    assert nbest.audio
    found = listed_path(str(nbest.audio.audio), folder, Path(), moved=True)
    return replace(nbest, audio=replace(nbest.audio, audio=found))


def _checked(lists: list[NBest]) -> list[NBest]:
    for part in (nbest.audio for nbest in lists):
        if part and not os.access(part.audio, os.F_OK):  # Unlike `exists`, it takes a name that is too long.
            raise CtcasrError(
                f"The audio of {part.id[:80]!r} is missing: {part.audio}. Say where it is with `audio`, "
                "or rescore with the LM alone by `audio=None`."
            )
    note_input(*(nbest.audio.audio for nbest in lists if nbest.audio))
    return lists
