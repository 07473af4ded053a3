"""`ctcasr.transcribe` for one recording, and `ctcasr.transcribe_files` for all that the command does."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Literal, Unpack

from ctcasr.api.recognizer import Recognizer, RecognizerOptions
from ctcasr.core.errors import CtcasrError, log
from ctcasr.core.outputs import guarding_inputs
from ctcasr.core.threads import thread_count
from ctcasr.core.types import Transcript, Utterance
from ctcasr.formats.corpus import is_corpus, read_inputs
from ctcasr.formats.destination import plan
from ctcasr.formats.provenance import Provenance
from ctcasr.formats.writers import channel_name
from ctcasr.models.spec import find_model
from ctcasr.pipeline.sharding import Shard, current_shard, processes_on_this_machine
from ctcasr.pipeline.sources import STANDARD_INPUT, Audio, as_source
from ctcasr.pipeline.speakers import speaker_names
from ctcasr.pipeline.workers import OnError

type File = str | PathLike[str]


def transcribe(
    audio: Audio,
    *,
    sample_rate: int | None = None,
    channel: int | None = None,
    speakers: str | Sequence[str] | None = None,
    **options: Unpack[RecognizerOptions],
) -> Transcript:
    """Transcribe a file, its bytes or an array of samples.

    The keywords are those of `Recognizer` and of its `transcribe`. A named model stays loaded for the next
    call, unless a search option other than `hotwords` is given.
    """
    hotwords, model = options.pop("hotwords", ()), options.get("model")
    can_be_kept = (
        options.keys() <= {"model", "language", "plain", "device", "threads"}
        and all(isinstance(value, str | int | None) for value in options.values())
        and (model is None or (isinstance(model, str) and find_model(model).languages))
    )
    recognizer = _kept_recognizer(**options) if can_be_kept else Recognizer(**options)  # type: ignore[arg-type]
    return recognizer.transcribe(
        audio, sample_rate=sample_rate, channel=channel, speakers=speakers, hotwords=hotwords
    )


_kept_recognizer = lru_cache(maxsize=2)(Recognizer)


@guarding_inputs()
def transcribe_files(
    inputs: File | Iterable[File],
    output: File | None = None,
    *,
    format: str | None = None,
    nbest: int | None = None,
    channel: int | Literal["each"] | None = None,
    speakers: str | Sequence[str] | None = None,
    resume: bool = False,
    overwrite: bool = False,
    share: bool = True,
    run_commands: bool = False,
    on_error: OnError | None = None,
    **options: Unpack[RecognizerOptions],
) -> None:
    """Transcribe files, folders and corpora to a file, to a folder, or else to standard output.

    The input `-` is standard input. `output` is a folder if it exists as one or ends in a slash. There,
    `resume` skips the files that were made from the same audio with the same options, and `share` divides
    the recordings among the processes of torchrun or Slurm. With `on_error`, a bad input is reported there
    and the others are still finished. The other keywords are those of `Recognizer`.
    """
    paths = [Path(inputs)] if isinstance(inputs, str | PathLike) else list(map(Path, inputs))
    names = None if speakers is None else speaker_names(speakers)
    if names and channel is not None:
        raise CtcasrError("`speakers` transcribes every channel. Leave out `channel`.")
    on_error = on_error or _raise
    named = [path for path in paths if path != STANDARD_INPUT.audio]
    encoding, all_channels = options.get("encoding", "utf-8"), channel is not None or names is not None
    utterances = read_inputs(named, encoding, on_error, run_commands, all_channels=all_channels)
    if named != paths:
        utterances.insert(paths.index(STANDARD_INPUT.audio), STANDARD_INPUT)
    utterances = _with_channel(utterances, channel, on_error)
    several = channel == "each" or len(paths) != 1 or is_corpus(paths[0])
    destination = plan(utterances, format or ("nbest" if nbest else None), output, several)
    if nbest and destination.format != "nbest":
        raise CtcasrError(f"A {destination.format} file holds one text a recording. Leave out `nbest`.")
    if names and destination.format == "nbest":
        raise CtcasrError('An N-best list has one speaker. Use `channel="each"` in place of `speakers`.')
    if resume and destination.files is None:
        raise CtcasrError("`resume` needs a file for each recording. Add `output='FOLDER/'`, with the slash.")
    destination.check()
    if share and destination.files and len(utterances) > 1 and (shard := current_shard(paths)) != Shard():
        total, utterances = len(utterances), utterances[shard.first :: shard.total]
        log.info(
            "Process %d of %d takes %d of the %d recordings. If these are its own, add `share=False`.",
            *(shard.first + 1, shard.total, len(utterances), total),
        )
        options["threads"] = options.get("threads") or max(thread_count() // processes_on_this_machine(), 1)
    if not utterances:
        return

    recognizer = Recognizer(**options)
    destination.check()  # The model, the LM and the word lists have now been read too.
    provenance = None
    if destination.files:
        provenance = Provenance(
            repr((recognizer.transcriber().signature(), destination.format, nbest, names))
        )
        if resume:
            files, total = destination.files, len(utterances)
            utterances = [part for part in utterances if not provenance.is_current(files[part.id], part)]
            log.info("%d of %d recordings are already done.", total - len(utterances), total)
    results = (
        recognizer.nbest_all(utterances, nbest or 10, on_error)
        if destination.format == "nbest"
        else recognizer.transcribe_all(utterances, on_error, speakers=names)
    )
    if provenance:
        destination.write_resumable(results, utterances, provenance, overwrite, on_error)
    else:
        destination.write(results)


def _raise(error: CtcasrError) -> None:
    raise error


def _with_channel(
    utterances: list[Utterance], channel: int | Literal["each"] | None, on_error: OnError
) -> list[Utterance]:
    """With `each`, `call` becomes `call-A` and `call-B`, unless its corpus has already chosen a channel."""
    if channel is None:
        return utterances
    if isinstance(channel, int):
        return [replace(part, channel=channel) for part in utterances]
    if channel != "each":
        raise CtcasrError(f"`channel` is a number from 0 or 'each', not {channel!r}.")
    result = []
    for part in utterances:
        try:
            if not (source := as_source(part, 0)).can_be_read_again:
                raise CtcasrError(f'{part.id} is a pipe. Save it to a file to use `channel="each"`.')
            numbers = range(source.channel_count() if part.channel is None else 0)
            result += [replace(part, id=f"{part.id}-{channel_name(n)}", channel=n) for n in numbers] or [part]
        except CtcasrError as error:
            on_error(error)
    return result
