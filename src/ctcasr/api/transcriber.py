"""One model with one search, which together turn a recording into a transcript or an N-best list."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

import numpy as np

from ctcasr.api.decoder import Decoder
from ctcasr.api.search import ModelSearch
from ctcasr.audio.chunks import Chunk
from ctcasr.core.errors import log
from ctcasr.core.hashing import content_digest
from ctcasr.core.nbest import Entry, NBest
from ctcasr.core.types import AcousticModel, Frames, Transcript, Utterance, Word
from ctcasr.lm.model import LanguageModel
from ctcasr.models.model import CLOSING_SILENCE, Model
from ctcasr.models.spoken_language import UNDETERMINED
from ctcasr.pipeline.sources import AudioSource
from ctcasr.pipeline.speakers import transcribe_speakers
from ctcasr.pipeline.transcription import Recognition, Transcription, as_plain, transcription_job
from ctcasr.pipeline.workers import WorkerPool
from ctcasr.search.results import EMITTED, Span, spans
from ctcasr.text.normalize import plain_texts

_SURELY_EMPTY = 0.95
_BLANK_PENALTIES = (1, 2, 3, 4, 6, 8)
_MOST_SILENCES = 3
_SHORTEST_TO_JUDGE = 3.0
"""Fewer seconds of sound than this tell too little about the language."""


@dataclass(frozen=True)
class Transcriber:
    model: AcousticModel
    search: ModelSearch
    plain: bool = False
    for_other_languages: Callable[[], Transcriber] | None = None
    """Loads the transcriber for the chunks that the model finds to be in another language."""

    @property
    def name(self) -> str:
        return self.model.spec.name if isinstance(self.model, Model) else type(self.model).__name__

    def frames(self, samples: np.ndarray) -> Frames:
        """A caller's own model has only `log_probs`."""
        if isinstance(self.model, Model):
            return self.model.frames(samples)
        return Frames(self.model.log_probs(samples))

    def recognise(self, chunk: Chunk) -> Recognition:
        """The words in one chunk of audio."""
        model, samples = self.model, chunk.samples
        if isinstance(model, Model) and not model.has_ctc:
            return Recognition(_transducer_words(model, chunk), model.frame_samples)
        frames = self.frames(samples)
        if frames.language and self.for_other_languages:
            return replace(self.for_other_languages().recognise(chunk), other_language=frames.language)
        words = self.search.decode(frames).words
        if not words and chunk.is_short_clip:
            words = self._best_words(frames)
        return Recognition(words, model.frame_samples, frames.language)

    def _best_words(self, frames: Frames) -> tuple[Span, ...]:
        """The best text that is not empty, unless the model is sure that nothing was said.

        If a lone word is unclear, each of its many spellings is less likely than the one empty text.
        """
        blank = self.model.alphabet.blank
        if np.exp(frames.log_probs[:, blank].sum()) < _SURELY_EMPTY:
            for penalty in _BLANK_PENALTIES:
                scores = frames.log_probs - np.float32(penalty) * (
                    np.arange(len(self.model.alphabet)) == blank
                )
                log_probs = scores - np.logaddexp.reduce(scores, axis=1, keepdims=True)
                if words := self.search.decode(replace(frames, log_probs=log_probs)).words:
                    return words
        return ()

    def transcribe(
        self,
        pool: WorkerPool,
        source: AudioSource,
        on_read: Callable[[float], None],
        on_words: Callable[[Sequence[Word]], None] | None = None,
        *,
        speakers: tuple[str, ...] = (),
    ) -> Transcript:
        """Transcribe a recording in a pool. `on_words` gets the words as soon as their text is final."""
        rate = self.model.sample_rate
        if speakers:
            return transcribe_speakers(
                source, speakers, rate, lambda one: self.transcribe(pool, one, on_read)
            )

        def finished(words: Sequence[Word]) -> tuple[Word, ...]:
            return as_plain(words) if self.plain else tuple(words)

        report = (lambda words: on_words(finished(words))) if on_words else None
        job = transcription_job(self.model, self.recognise, report)
        result = pool.run(job, source, on_read)
        self._report_language(result)
        words, language = finished(result.transcript.words), self._language(result.other_language)
        return replace(result.transcript, words=words, language=language)

    def signature(self) -> str:
        """A text that changes with everything, apart from the audio, that decides a transcript."""
        settings, spec = self.search.settings, self.model.spec if isinstance(self.model, Model) else None
        lm = settings.character_lm or settings.lm
        path = lm.path if isinstance(lm, LanguageModel) else lm and Path(lm)
        files = [] if not path else sorted(path.glob("model*")) if path.is_dir() else [path]
        parts = [
            (spec.fingerprint(), spec.language) if spec else self.name,
            [content_digest(file) for file in files],
            self.search.ctc.lexicon,
            replace(settings, lm=None, character_lm=None, lexicon=None),
            self.plain,
            self.for_other_languages is not None,
        ]
        return repr(parts)

    def _language(self, other_language: str | None) -> str | None:
        if other_language and self.for_other_languages:
            return None if other_language == UNDETERMINED else other_language
        if not isinstance(self.model, Model):
            return None
        spec = self.model.spec
        return spec.language or (spec.languages[0] if len(spec.languages) == 1 else None)

    def _report_language(self, result: Transcription) -> None:
        """Say if another model wrote the text, and warn if the speech was not understood."""
        name, is_foreign = result.transcript.id, result.other_language is not None
        writer = self.for_other_languages() if is_foreign and self.for_other_languages else self
        if writer._is_unsure(result) or (is_foreign and writer is self):
            log.warning(
                "%s: %s does not seem to understand this. Is it in another `language`?", name, writer.name
            )
        elif is_foreign:
            log.info("%s does not seem to be in English, so %s transcribed it.", name, writer.name)

    def _is_unsure(self, result: Transcription) -> bool:
        """In a language that it does not know, a model writes unlikely words or none at all."""
        if not isinstance(self.model, Model) or result.sound_seconds < _SHORTEST_TO_JUDGE:
            return False
        confidences = [word.confidence for word in result.transcript.words] or [0.0]
        return fmean(confidences) < self.model.spec.least_confidence


def _transducer_words(model: Model, chunk: Chunk) -> list[Span]:
    """A chunk that is cut off gets closing silence. So does a short clip, for as long as it stays empty."""
    silences = range(_MOST_SILENCES + 1) if chunk.is_short_clip else [int(chunk.tail > 0)]
    for count in silences:
        padding = round(count * CLOSING_SILENCE * model.sample_rate)
        if tokens := model.tokens(np.pad(chunk.samples, (0, padding))):
            break
    return spans(model.alphabet, np.array(list(map(tuple, tokens)), EMITTED))


_LONGEST_EXACT = 120.0
"""Exact CTC scores cost the square of the length, so a list of more seconds keeps the search's scores."""


def nbest_list(
    model: AcousticModel,
    decoder: Decoder,
    count: int,
    plain: bool,
    utterance: Utterance,
    log_probs: np.ndarray,
) -> NBest:
    from ctcasr.rescoring.scores import with_exact_scores

    audio = utterance if utterance.audio.is_file() else None
    nbest = NBest(utterance.id, [], audio, decoder.options.lm_weight, decoder.options.word_bonus)
    for found in decoder.nbest(log_probs, count):
        entry = Entry(found.text, found.acoustic, found.lm)
        nbest.entries.append(entry._replace(bonus=round(found.score - nbest.total(entry), 3)))
    if len(log_probs) * model.frame_samples / model.sample_rate < _LONGEST_EXACT:
        nbest = with_exact_scores(nbest, model.alphabet, log_probs)
    return _plain_list(nbest) if plain else nbest


def _plain_list(nbest: NBest) -> NBest:
    """Entries that differ only in capitals and punctuation become one, with the best of their totals."""
    entries: dict[str, Entry] = {}
    for entry, text in zip(nbest.entries, plain_texts([each.text for each in nbest.entries]), strict=True):
        plain = entry._replace(text=text)
        entries.setdefault(text, plain._replace(bonus=entry.bonus + nbest.total(entry) - nbest.total(plain)))
    return replace(nbest, entries=list(entries.values()))
