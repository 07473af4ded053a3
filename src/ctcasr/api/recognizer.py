"""`ctcasr.Recognizer`: the choice of a model and its search, and every way of giving them audio."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import cache, partial
from pathlib import Path
from threading import RLock
from typing import Unpack

import numpy as np

from ctcasr.api.decoder import Decoder
from ctcasr.api.search import MODELS_OWN, Default, Lexicon, Lm, ModelSearch, make_search
from ctcasr.api.transcriber import Transcriber, nbest_list
from ctcasr.audio.chunks import Chunk
from ctcasr.core.errors import CtcasrError
from ctcasr.core.nbest import NBest
from ctcasr.core.threads import thread_count
from ctcasr.core.types import AcousticModel, Transcript, Utterance
from ctcasr.models.load import load_model
from ctcasr.models.model import Model
from ctcasr.models.spec import ModelSpec, choose_model, find_model
from ctcasr.pipeline.emissions import emissions_job
from ctcasr.pipeline.live import LiveOptions, LiveTranscriber
from ctcasr.pipeline.sources import Audio, AudioSource, as_source
from ctcasr.pipeline.speakers import speaker_names
from ctcasr.pipeline.workers import OnError, map_sources, run
from ctcasr.search.options import DecodeOverrides, Hotwords, hotword_entries

type ModelChoice = str | Path | ModelSpec | AcousticModel
"""A model's name, hub id or folder, or a loaded model."""

LIVE_MODEL = "blstm-fast"
"""Live text runs the network many times over, which the default model is too slow for."""
_MULTILINGUAL_MODEL = "granite"
"""It shares its download with the default model."""


class RecognizerOptions(DecodeOverrides, total=False):
    """The keywords of `Recognizer`, for functions that pass them on."""

    model: ModelChoice | None
    lm: Lm | Default
    language: str | None
    plain: bool
    device: str | None
    threads: int | None
    lexicon: Lexicon
    decoder: str
    ctc_weight: float | None
    encoding: str


class Recognizer:
    """Speech to timed words, for recordings of any length and format. Several threads may share one.

    `model` is a name, a hub id, a folder or an `AcousticModel`. Without one, `language` chooses it. Without
    either, English goes to `blstm` and the other languages that `granite` knows go to that. `plain` gives
    lower-case words without punctuation. `device` is `cpu`, `cuda` or `cuda:N`.

    `lm` is an ARPA file, the folder of a character LSTM, or None for no language model. For a model with a
    second head, `ctc_weight` goes from 0 for that head alone to 1 for CTC alone. The other keywords are
    those of `ctcasr.Decoder`. Whatever is not given takes the value that measured best for the model.
    """

    def __init__(
        self,
        model: ModelChoice | None = None,
        lm: Lm | Default = MODELS_OWN,
        *,
        language: str | None = None,
        plain: bool = False,
        device: str | None = None,
        threads: int | None = None,
        lexicon: Lexicon = None,
        decoder: str = "builtin",
        ctc_weight: float | None = None,
        encoding: str = "utf-8",
        **options: Unpack[DecodeOverrides],
    ) -> None:
        check_keywords(options, RecognizerOptions.__optional_keys__)
        self.threads = thread_count(threads)
        self._given_model, self._device, self._language, self._plain = model, device, language, plain
        if "hotwords" in options:  # An iterator can be read only once, and several searches may need it.
            options["hotwords"] = hotword_entries(options["hotwords"])
        self._hotwords = options.get("hotwords", ())
        self._make_search = partial(
            make_search,
            lm=lm,
            lexicon=list(lexicon) if isinstance(lexicon, Iterator) else lexicon,
            decoder=decoder,
            ctc_weight=ctc_weight,
            encoding=encoding,
            **options,
        )
        self._lock = RLock()
        self._models: dict[object, Model] = {}
        self._transcribers: dict[object, Transcriber] = {}
        self._main = self._load(model, language)

    @property
    def model(self) -> AcousticModel:
        return self._main.model

    @property
    def name(self) -> str:
        return self._main.name

    @property
    def decoder(self) -> Decoder:
        """The search of the model's CTC output, which also makes the N-best lists."""
        return self._main.search.ctc

    def transcribe(
        self,
        audio: Audio,
        *,
        sample_rate: int | None = None,
        channel: int | None = None,
        speakers: str | Sequence[str] | None = None,
        hotwords: Hotwords = (),
        language: str | None = None,
    ) -> Transcript:
        """Transcribe a file, its bytes, or an array of samples at `sample_rate` (by default, the model's).

        Channels are mixed, unless `channel` picks one, counting from 0, or `speakers` names each.
        `hotwords` and `language` apply to this call alone.
        """
        source = as_source(audio, self.model.sample_rate if sample_rate is None else sample_rate, channel)
        [transcript] = self._transcribe([source], self.transcriber(hotwords, language), speakers, None)
        return transcript

    def transcribe_all(
        self,
        recordings: Iterable[Audio],
        on_error: OnError | None = None,
        *,
        speakers: str | Sequence[str] | None = None,
        hotwords: Hotwords = (),
        language: str | None = None,
    ) -> Iterator[Transcript]:
        """Transcribe on every core, in order. With `on_error`, a bad file is reported there and left out."""
        transcriber = self.transcriber(hotwords, language)
        return self._transcribe(self._sources(recordings), transcriber, speakers, on_error)

    def nbest_all(
        self, recordings: Iterable[Audio], count: int = 10, on_error: OnError | None = None
    ) -> Iterator[NBest]:
        """Up to `count` distinct texts for each recording, with their acoustic and LM scores kept apart."""
        if self._main.search.settings.character_lm:
            raise CtcasrError("Make the lists without the character LSTM, and rescore them with it.")
        if self.decoder.options.length_norm:
            raise CtcasrError("An N-best list is ranked by the sum of its scores. Leave out `length_norm`.")
        make_list = partial(nbest_list, self.model, self.decoder, count, self._plain)
        return self.map_log_probs(make_list, recordings, on_error)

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

    def stream(
        self,
        *,
        chunk: float = LiveOptions.chunk,
        look_ahead: float = LiveOptions.look_ahead,
        context: float = LiveOptions.context,
        endpoint: float = LiveOptions.endpoint,
    ) -> LiveTranscriber:
        """Start a live transcription, to be fed with samples as they arrive. The keywords are in seconds.

        If no model was named, English goes to `blstm-fast`.
        """
        options = LiveOptions(chunk, look_ahead, context, endpoint)
        live = self._load(live_model(self._given_model, self._language), self._language)
        return LiveTranscriber(live.model, live.frames, live.search, options, self._plain)

    def transcriber(
        self, hotwords: Hotwords = (), language: str | None = None, *, may_download: bool = True
    ) -> Transcriber:
        """The model and the search for one call. The server uses this to run calls in its own pool.

        Without `may_download`, a language that needs another download is refused.
        """
        if language is None:
            chosen = self._main
        elif self._given_model is None and not may_download and not self._has_model_for(language):
            raise CtcasrError(f"The language {language!r} needs another model than {self.name}.")
        else:
            chosen = self._load(self._given_model, language)
        added = hotword_entries(hotwords)
        if self._given_model is None and language is None and self._language is None:
            chosen = replace(chosen, for_other_languages=cache(partial(self._multilingual, added)))
        return replace(chosen, search=chosen.search.with_hotwords(added))

    @property
    def takes_hotwords(self) -> bool:
        return not self._main.search.settings.only_greedy

    def warm_up(self) -> None:
        """Run the model and compile the search, so that the first real recording does not wait for that."""
        self._main.recognise(Chunk(np.zeros(self.model.sample_rate, np.float32), 0))

    def _has_model_for(self, language: str) -> bool:
        at_hand = [self.name, *([] if self._language else [_MULTILINGUAL_MODEL])]
        return choose_model(None, language).name in at_hand

    def _transcribe(
        self,
        sources: list[AudioSource],
        transcriber: Transcriber,
        speakers: str | Sequence[str] | None,
        on_error: OnError | None,
    ) -> Iterator[Transcript]:
        names = () if speakers is None else speaker_names(speakers)
        return map_sources(partial(transcriber.transcribe, speakers=names), sources, self.threads, on_error)

    def _sources(self, recordings: Iterable[Audio]) -> list[AudioSource]:
        if isinstance(recordings, str | bytes | os.PathLike) or not isinstance(recordings, Iterable):
            raise CtcasrError("Give a list of recordings, such as the one that ctcasr.read_corpus returns.")
        return [as_source(audio, self.model.sample_rate) for audio in recordings]

    def _load(self, model: ModelChoice | None, language: str | None) -> Transcriber:
        """The transcriber for a model and a language, which is made when it is first needed."""
        if language is not None and not isinstance(language, str):
            raise CtcasrError(f"`language` must be a code such as 'en' or 'de', not {language!r}.")
        if model is None or isinstance(model, str | os.PathLike | ModelSpec):
            spec = choose_model(model, language)
            key: object = (spec.name, spec.language)
            return self._cached(key, lambda: self._model(spec), self._make_search)
        loaded = as_model(model)
        if isinstance(loaded, Model) and language:
            loaded = replace(loaded, spec=choose_model(loaded.spec, language))
        return self._cached(language, lambda: loaded, partial(self._make_search, language=language))

    def _multilingual(self, hotwords: Hotwords) -> Transcriber:
        """The lexicon and the hotwords apply to another language too, but English weights and LMs do not."""
        search = partial(make_search, lexicon=self.decoder.lexicon, hotwords=self._hotwords)
        spec = find_model(_MULTILINGUAL_MODEL)
        found = self._cached("other languages", lambda: self._model(spec), search)
        return replace(found, search=found.search.with_hotwords(hotwords))

    def _cached(
        self, key: object, model: Callable[[], AcousticModel], search: Callable[[AcousticModel], ModelSearch]
    ) -> Transcriber:
        if key not in self._transcribers:
            with self._lock:
                if key not in self._transcribers:
                    loaded = model()
                    self._transcribers[key] = Transcriber(loaded, search(loaded), self._plain)
        return self._transcribers[key]

    def _model(self, spec: ModelSpec) -> AcousticModel:
        """A model that knows several languages is loaded once for all of them."""
        if not spec.languages:
            return load_model(spec, self._device)
        if spec.name not in self._models:
            return self._models.setdefault(spec.name, load_model(spec, self._device))
        loaded = self._models[spec.name]
        return replace(loaded, spec=replace(loaded.spec, language=spec.language))


def live_model(model: ModelChoice | None, language: str | None) -> ModelChoice | None:
    """The model for live text: the one that is named, or else `blstm-fast` if it knows the language."""
    is_default = model is None and choose_model(None, language).name == choose_model().name
    return LIVE_MODEL if is_default else model


def as_model(model: ModelChoice, device: str | None = None) -> AcousticModel:
    """Load a model, unless it is already loaded."""
    if isinstance(model, str | os.PathLike | ModelSpec):
        return load_model(model, device)
    if not all(hasattr(model, name) for name in ("alphabet", "sample_rate", "frame_samples", "log_probs")):
        raise CtcasrError(f"`model` is a name, a folder or an acoustic model, not {model!r:.80}.")
    return model


def check_keywords(given: Iterable[str], known: frozenset[str]) -> None:
    """Refuse a misspelt keyword, and suggest the nearest."""
    for name in given:
        if name not in known:
            nearest = get_close_matches(name, known, 1)
            raise CtcasrError(f"There is no option {name!r}." + "".join(f" Use {n!r}." for n in nearest))
