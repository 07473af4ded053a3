"""`ctcasr.Recognizer`: a model and a decoder, joined to the flows of `pipeline/`."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ctcasr.api import decoder as decoders
from ctcasr.api import heads
from ctcasr.api.tuned import tuned_decoding
from ctcasr.core.errors import CtcasrError
from ctcasr.core.nbest import Entry, NBest
from ctcasr.core.threads import thread_count
from ctcasr.core.types import AcousticModel, Transcript, Utterance
from ctcasr.models.load import Model, load_model
from ctcasr.pipeline.emissions import emissions_job
from ctcasr.pipeline.sources import Audio, Source, as_source
from ctcasr.pipeline.transcription import Recognition, transcription_job
from ctcasr.pipeline.workers import OnError, run
from ctcasr.search.results import Search

if TYPE_CHECKING:
    from ctcasr.pipeline.live import LiveTranscriber


_LONGEST_EXACT = 120.0
"""Seconds. Exact CTC scores cost the square of the length, so longer N-best lists keep the search's."""


class _Default(Enum):
    MODELS_OWN = "the model's own"


class Recognizer:
    """Speech to timed words, for recordings of any length and format.

    `model` is a bundled name, an alias, a hub id, a folder or an `AcousticModel`. `lm` is an ARPA file, the
    folder of a character LSTM, or None for no language model. For a model with a second head, `ctc_weight`
    goes from 0 for that head alone to 1 for CTC alone. The other keywords are those of `ctcasr.Decoder`.
    Whatever is not given takes the value that measured best for the model.
    """

    def __init__(
        self,
        model: str | Path | AcousticModel = "blstm",
        lm: Any = _Default.MODELS_OWN,
        *,
        decoder: str = "builtin",
        ctc_weight: float | None = None,
        threads: int | None = None,
        **options: Any,
    ) -> None:
        kinds = {"builtin": decoders.Decoder, "pyctcdecode": decoders.PyctcdecodeDecoder}
        if decoder not in kinds:
            raise CtcasrError(f"Unknown decoder {decoder!r}. Choose from {', '.join(kinds)}.")
        self.threads = thread_count(threads)
        self.model = as_model(model)
        with_head = _uses_head(self.model, ctc_weight) and decoder == "builtin"
        self._character_lm = lm if heads.is_character_lm(lm) else None
        if self._character_lm and (options.get("greedy") or decoder != "builtin"):
            raise CtcasrError("A character LSTM needs the built-in search. Leave out --greedy and --decoder.")
        given = options if lm is _Default.MODELS_OWN else options | {"lm": None if self._character_lm else lm}
        settings = _decoder_settings(getattr(self.model, "decoding", {}), given)
        if decoder != "builtin" and not given.get("greedy"):
            settings.pop("greedy", None)
        elif settings.get("lm") and not given.keys() & {"lm_weight", "word_bonus"}:
            settings |= tuned_decoding(model, settings["lm"]) | given
        self.decoder = kinds[decoder](self.model.alphabet, **settings)
        """The search of the CTC head, which makes the N-best lists."""
        self._search: Search = self.decoder
        self._heard = self.model
        if with_head or self._character_lm:
            own = {name: value for name, value in options.items() if name not in ("lexicon", "encoding")}
            self._search = heads.head_search(
                self.model, with_head, self.decoder, self._character_lm, ctc_weight=ctc_weight, **own
            )
        if with_head and isinstance(self.model, Model):
            self._heard = replace(self.model, with_encoder=True)

    def transcribe(
        self, audio: Audio, *, sample_rate: int | None = None, channel: int | None = None
    ) -> Transcript:
        """Transcribe a file, or an array of samples at `sample_rate` (by default, the model's).

        Channels are mixed, unless `channel` picks one, counting from 0.
        """
        source = as_source(audio, sample_rate or self.model.sample_rate, channel)
        [transcript] = run(self._job(), [source], self.threads)
        return transcript

    def transcribe_all(
        self, recordings: Iterable[Audio], on_error: OnError | None = None
    ) -> Iterator[Transcript]:
        """Transcribe on every core, in order. With `on_error`, a bad file is reported there and left out."""
        job = self._job()
        return run(job, self._sources(recordings), self.threads, on_error)

    def nbest_all(
        self, recordings: Iterable[Audio], count: int = 10, on_error: OnError | None = None
    ) -> Iterator[NBest]:
        """Up to `count` distinct texts for each recording, with their acoustic and LM scores kept apart."""
        from ctcasr.rescoring.tables import with_exact_scores

        options = self.decoder.options
        if self._character_lm:
            raise CtcasrError(
                "Make the lists without the character LSTM, and give it to `ctcasr rescore --lm`."
            )
        if options.length_norm:
            raise CtcasrError("An N-best list is ranked by the sum of its scores. Leave out --length-norm.")

        def listed(utterance: Utterance, log_probs: np.ndarray) -> NBest:
            audio = utterance if utterance.audio.is_file() else None
            nbest = NBest(utterance.id, [], audio, options.lm_weight, options.word_bonus)
            for found in self.decoder.nbest(log_probs, count):
                entry = Entry(found.text, found.acoustic, found.lm)
                nbest.entries.append(entry._replace(bonus=round(found.score - nbest.total(entry), 3)))
            seconds = len(log_probs) * self.model.frame_samples / self.model.sample_rate
            return (
                with_exact_scores(nbest, self.model.alphabet, log_probs)
                if seconds < _LONGEST_EXACT
                else nbest
            )

        return self.map_log_probs(listed, recordings, on_error)

    def map_log_probs[Result](
        self,
        use: Callable[[Utterance, np.ndarray], Result],
        recordings: Iterable[Audio],
        on_error: OnError | None = None,
    ) -> Iterator[Result]:
        """Yield `use(utterance, log_probs)` for each recording, as `transcribe_all` yields transcripts.

        The matrix is frames by labels. It has no frames for long silences, so it may be empty.
        """
        job = emissions_job(self.model, lambda utterance, emissions: use(utterance, emissions.log_probs))
        return run(job, self._sources(recordings), self.threads, on_error)

    def stream(self, **timing: float) -> LiveTranscriber:
        """Start a live transcription, to be fed with samples as they arrive.

        The keywords are `chunk`, `look_ahead`, `context` and `endpoint`, all in seconds.
        """
        from ctcasr.pipeline.live import LiveOptions, LiveTranscriber

        return LiveTranscriber(self._heard, self._search, LiveOptions(**timing))

    def _job(self) -> Any:
        def recognise(samples: np.ndarray) -> Recognition:
            return Recognition(
                self._search.decode(self._heard.log_probs(samples)).words, self.model.frame_samples
            )

        return transcription_job(recognise, self.model.sample_rate, False)

    def _sources(self, recordings: Iterable[Audio]) -> list[Source]:
        if isinstance(recordings, str | os.PathLike):
            raise CtcasrError("Give a list of recordings, such as the one that ctcasr.read_corpus returns.")
        return [as_source(audio, self.model.sample_rate) for audio in recordings]


def as_model(model: str | Path | AcousticModel) -> AcousticModel:
    return load_model(model) if isinstance(model, str | Path) else model


def _uses_head(model: AcousticModel, ctc_weight: float | None) -> bool:
    if ctc_weight is not None and not 0 <= ctc_weight <= 1:
        raise CtcasrError(f"--ctc-weight is a number from 0 to 1, not {ctc_weight!r}.")
    has_head = isinstance(model, Model) and model.head is not None
    if ctc_weight not in (None, 1) and not has_head:
        raise CtcasrError("This model has a CTC head only. Leave out --ctc-weight.")
    return has_head and ctc_weight != 1


def _decoder_settings(defaults: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """The model's best settings, without those that the caller's choices make meaningless."""
    if given.get("greedy"):
        return given
    defaults = dict(defaults)
    if any(
        value not in (None, (), []) for name, value in given.items() if name not in ("encoding", "greedy")
    ):
        defaults.pop("greedy", None)  # an LM, a beam or a hotword asks for the search
    if "lm" in given and given["lm"] is None:
        for name in ("word_bonus", "letter_prior"):  # they only offset the LM's costs
            defaults.pop(name, None)
    elif "lm" not in given and defaults.get("lm"):
        from ctcasr.lm.load import models_lm

        defaults["lm"] = models_lm(defaults["lm"])
    return defaults | given
