"""Word times for a known text, as values, as files, and as a corpus to train on."""

import os
from pathlib import Path

from ctcasr.alignment.clips import CLIP_RATE, Clip, ClipFolder, choose_clips
from ctcasr.alignment.job import alignment_job
from ctcasr.alignment.text import cue_words, retime, text_words
from ctcasr.api.recognizer import ModelChoice, as_model
from ctcasr.core.errors import CtcasrError, log
from ctcasr.core.outputs import guarding_inputs
from ctcasr.core.threads import thread_count
from ctcasr.core.types import AcousticModel, Alignment
from ctcasr.formats import destination
from ctcasr.formats.subtitle_reader import is_subtitles, is_webvtt, parse_cues
from ctcasr.formats.subtitles import AlignedSubtitles
from ctcasr.formats.transcript_reader import read_text_to_align
from ctcasr.models.spec import ModelSpec, choose_model
from ctcasr.pipeline.sources import Audio, AudioSource, as_source
from ctcasr.pipeline.workers import run
from ctcasr.text.markers import without_markers

type PathName = str | os.PathLike[str]


def align(
    audio: Audio,
    text: str,
    model: ModelChoice | None = None,
    *,
    language: str | None = None,
    device: str | None = None,
    sample_rate: int | None = None,
    channel: int | None = None,
    threads: int | None = None,
) -> Alignment:
    """Time each word of `text`, as it is written there. `mismatches` lists where the audio differs.

    The text is prose, or the content of an SRT or WebVTT file, whose cues then get new times. Without a
    `model`, `language` chooses one.
    """
    if not isinstance(text, str):
        raise CtcasrError(f"`text` is a string, not {type(text).__name__}. For a file, use align_file.")
    loaded = _load(model, language, device)
    source = as_source(audio, sample_rate or loaded.sample_rate, channel)
    return _align(source, text, "The text", loaded, threads)


@guarding_inputs()
def align_file(
    audio: Audio,
    text_file: PathName,
    model: ModelChoice | None = None,
    *,
    language: str | None = None,
    device: str | None = None,
    output: PathName | None = None,
    format: str | None = None,
    corpus: PathName | None = None,
    overwrite: bool = False,
    channel: int | None = None,
    encoding: str = "utf-8",
    threads: int | None = None,
) -> Alignment:
    """Align a recording with a text or subtitle file, as `ctcasr align` does.

    `output` is a file, a folder that ends in a slash, or `"-"` for standard output. `corpus` is a folder for
    `write_clips`. Only the file that `output` names is replaced without `overwrite`, and no input ever is.
    """
    text = read_text_to_align(Path(text_file), encoding)
    source = as_source(audio, CLIP_RATE, channel)
    part = source.utterance
    plan = destination.plan([part], format, output, several=False, default="json")
    if plan.format == "nbest":
        raise CtcasrError("An alignment is not an N-best list. Use json, ctm, stm, srt, vtt or textgrid.")
    plan.check()
    folder = None
    if corpus is not None:
        folder = ClipFolder(Path(corpus), part.id, part.channel, overwrite=overwrite)
        if Path(corpus, "text").resolve() in [path.resolve() for path in plan.paths]:
            raise CtcasrError(f"{output} is the list of the clips. Give `output` another name.")
        if not source.can_be_read_again:
            raise CtcasrError("`corpus` needs to read the audio twice. Give a file, and not a pipe.")
    loaded = _load(model, language, device)
    plan.check()  # The model's files are now known as inputs too.
    alignment = _align(source, text, str(text_file), loaded, threads)
    if output is not None:
        plan.write([alignment], overwrite)
    if folder:
        clips = _write_clips(source, alignment, folder)
        seconds = sum(clip.end - clip.start for clip in clips)
        log.info("Added %d clips to %s: %.0f s of %.0f s.", len(clips), corpus, seconds, alignment.duration)
    return alignment


@guarding_inputs()
def write_clips(
    audio: Audio,
    alignment: Alignment,
    folder: PathName,
    *,
    sample_rate: int = CLIP_RATE,
    overwrite: bool = False,
) -> list[Clip]:
    """Add the well-matched parts of a recording to the corpus in `folder`, as FLAC files and `text` lines.

    `sample_rate` is that of an array. `overwrite` replaces the clips that this recording gave before.
    """
    source = as_source(audio, sample_rate, alignment.channel)
    target = ClipFolder(Path(folder), alignment.id, alignment.channel, overwrite=overwrite)
    return _write_clips(source, alignment, target)


def _load(model: ModelChoice | None, language: str | None, device: str | None) -> AcousticModel:
    if model is None or isinstance(model, str | Path | ModelSpec):
        model = choose_model(model, language)
    return as_model(model, device)


def _align(source: AudioSource, text: str, name: str, model: AcousticModel, threads: int | None) -> Alignment:
    text = text.removeprefix("\ufeff")
    lines = text.splitlines()
    cues = parse_cues(lines, name) if is_subtitles(lines) else None
    if cues is None:
        words = text_words("\n".join(map(without_markers, lines)))
    else:
        words = [word for cue in cues for word in cue_words(cue)]
    if not words:
        raise CtcasrError(f"{name} has no words to align. Check that it is the right file.")
    [found] = run(alignment_job(model, words), [source], thread_count(threads))
    if cues is None:
        return found
    return AlignedSubtitles(
        found.id,
        found.words,
        found.duration,
        found.channel,
        mismatches=found.mismatches,
        cues=retime(cues, found),
        markup_format="vtt" if is_webvtt(lines) else "srt",
    )


def _write_clips(source: AudioSource, alignment: Alignment, folder: ClipFolder) -> list[Clip]:
    clips = list(choose_clips(alignment))
    if not clips:
        raise CtcasrError(f"No second of {alignment.id} matches the text well enough to be a clip.")
    folder.write(clips, source.blocks(CLIP_RATE))
    return clips
