"""Choosing a model's search from its best settings, saved tuned weights and the caller's options."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final, Self, Unpack

from ctcasr.api.decoder import Decoder
from ctcasr.api.tuned import tuned_decoding
from ctcasr.core.errors import CtcasrError
from ctcasr.core.types import AcousticModel
from ctcasr.lm.load import BUNDLED, bundled_lm, find_lm, load_lm
from ctcasr.lm.model import LanguageModel
from ctcasr.search.options import DecodeOptions, DecodeOverrides, Hotwords, hotword_entries
from ctcasr.search.results import Search, Stream

if TYPE_CHECKING:
    from ctcasr.heads.search import HeadSearch
    from ctcasr.models.spec import ModelSpec


class Default(Enum):
    MODELS_OWN = "the model's own"


MODELS_OWN: Final = Default.MODELS_OWN
"""The default for `lm`: the language model that measured best for the acoustic model, if any."""

type Lm = str | Path | LanguageModel | None
type Lexicon = str | Path | Iterable[str] | None

_HEAD_DEFAULTS: dict[str | None, DecodeOverrides] = {
    None: {"beam": 8},
    "lstm": {"beam": 16, "lm_weight": 0.4, "word_bonus": 1.0},
    "ngram": {"beam": 48, "lm_weight": 0.8, "word_bonus": -0.5, "letter_prior": 0.6},
}
"""The best settings for an attention or transducer head, by kind of LM."""
_LSTM_DEFAULTS: DecodeOverrides = {"beam": 16, "lm_weight": 0.6, "word_bonus": 2.0}
"""The best settings for a character LSTM on a CTC head alone."""


@dataclass(frozen=True)
class SearchSettings:
    """Everything that decides how a model's frames are searched, with every default filled in."""

    options: DecodeOptions
    """For the CTC search."""
    lm: Lm = None
    """The n-gram model."""
    character_lm: Path | None = None
    lexicon: Lexicon = None
    decoder: str = "builtin"
    encoding: str = "utf-8"
    uses_head: bool = False
    """Whether the model's attention or transducer head takes part."""
    head_options: DecodeOptions | None = None
    """For the search that asks a head or a character LSTM, if there is one."""
    ctc_weight: float | None = None
    only_greedy: bool = False
    """Whether the caller or the model rules out a beam search, so that no hotword can be added later."""


@dataclass(frozen=True)
class ModelSearch(Search):
    """The search that transcribes with a model. Several threads may share it."""

    settings: SearchSettings
    ctc: Decoder
    """The search of the CTC head, which also makes the N-best lists."""
    head: HeadSearch | None = None

    def begin(self) -> Stream:
        return (self.head or self.ctc).begin()

    def with_hotwords(self, hotwords: Hotwords) -> Self:
        """A search with these hotwords added. It shares this one's tables, so it is quick to make."""
        if not (added := hotword_entries(hotwords)):
            return self
        if self.settings.only_greedy:
            raise CtcasrError("Greedy decoding cannot use `hotwords`. Leave out one or the other.")
        hotwords = self.ctc.options.hotwords + added
        ctc = self.ctc.with_options(greedy=False, hotwords=hotwords)
        head = self.head.with_hotwords(hotwords) if self.head else None
        settings = replace(self.settings, options=ctc.options, head_options=head.options if head else None)
        return replace(self, settings=settings, ctc=ctc, head=head)


def make_search(
    model: AcousticModel,
    lm: Lm | Default = MODELS_OWN,
    *,
    lexicon: Lexicon = None,
    decoder: str = "builtin",
    ctc_weight: float | None = None,
    encoding: str = "utf-8",
    language: str | None = None,
    **options: Unpack[DecodeOverrides],
) -> ModelSearch:
    """The search for a model. Whatever is not given takes its tuned value, or else the model's best.

    `lm` is an ARPA file, the folder of a character LSTM, or None. For a model with a second head,
    `ctc_weight` goes from 0 for that head alone to 1 for CTC alone. `language` is the code of the language
    that is spoken, by default the one that the model was chosen for.
    """
    settings = resolve_settings(model, lm, lexicon, decoder, ctc_weight, encoding, language, options)
    ctc = Decoder(
        model.alphabet,
        lm=settings.lm,
        lexicon=settings.lexicon,
        decoder=settings.decoder,
        encoding=settings.encoding,
        **vars(settings.options),
    )
    return ModelSearch(settings, ctc, _head_search(model, settings, ctc))


def resolve_settings(
    model: AcousticModel,
    lm: Lm | Default,
    lexicon: Lexicon,
    decoder: str,
    ctc_weight: float | None,
    encoding: str,
    language: str | None,
    given: DecodeOverrides,
) -> SearchSettings:
    """Merge the model's best settings, the tuned weights and the caller's, each overriding the one before."""
    if "hotwords" in given:  # An iterator can be read only once.
        given = {**given, "hotwords": hotword_entries(given["hotwords"])}
    greedy = given.get("greedy", False)
    asks_for_beam = lm not in (None, MODELS_OWN) or lexicon is not None or decoder != "builtin"
    asks_for_beam |= any(value not in (None, ()) for name, value in given.items() if name != "greedy")
    has_ctc = getattr(model, "has_ctc", True)
    if asks_for_beam and not has_ctc:
        raise CtcasrError(
            "This model is a transducer that is decoded greedily, so it takes no language model, lexicon, "
            'hotword or beam. Leave them out, or use a CTC model such as `model="granite"`.'
        )
    uses_head = _uses_head(model, ctc_weight) and decoder == "builtin"
    character_lm = _character_lm(lm)
    if character_lm and (greedy or decoder != "builtin"):
        raise CtcasrError("A character LSTM needs the built-in search. Leave out `greedy` and `decoder`.")

    spec: ModelSpec | None = getattr(model, "spec", None)
    best: dict[str, Any] = {} if greedy else dict(spec.search if spec else {})
    own_lm = best.pop("lm", None)
    ngrams = None if character_lm else _ngram_lm(lm, own_lm, spec, language)
    if asks_for_beam:
        best.pop("greedy", None)
    if ngrams is None and (own_lm or lm is not MODELS_OWN):  # These two only offset the LM's costs.
        best.pop("word_bonus", None)
        best.pop("letter_prior", None)
    if ngrams and decoder == "builtin" and not given.keys() & {"lm_weight", "word_bonus"}:
        best |= tuned_decoding(model, ngrams)

    head_options = None
    if uses_head or character_lm:
        kind = "lstm" if character_lm else "ngram" if ngrams else None
        head_options = DecodeOptions().changed(
            **(_HEAD_DEFAULTS[kind] if uses_head else _LSTM_DEFAULTS) | given
        )
    return SearchSettings(
        DecodeOptions(**best).changed(**given),
        ngrams,
        character_lm,
        lexicon,
        decoder,
        encoding,
        uses_head,
        head_options,
        ctc_weight,
        only_greedy=greedy or not has_ctc,
    )


def load_any_lm(name: str | Path, encoding: str = "utf-8") -> LanguageModel:
    """An n-gram file, or the folder of a character LSTM."""
    if folder := _character_lm(name):
        from ctcasr.heads.character_lm import CharacterLm

        return CharacterLm(folder)
    return load_lm(name, encoding)


def _character_lm(lm: Lm | Default) -> Path | None:
    """The folder of a character LSTM, if `lm` names one."""
    return folder if isinstance(lm, str | Path) and (folder := Path(lm).expanduser()).is_dir() else None


def _ngram_lm(lm: Lm | Default, own: str | None, spec: ModelSpec | None, language: str | None) -> Lm:
    """The n-gram model to use. The bundled trigram is for speech that is known or taken to be English."""
    language = language or (spec.language if spec else None)
    languages = spec.languages if spec else ()
    if language:
        languages = (language.lower().replace("_", "-").split("-")[0],)
    english = [code in ("en", "eng") for code in languages]
    if lm is MODELS_OWN:
        return own if own != BUNDLED else bundled_lm() if all(english) else None
    if isinstance(lm, str | Path):
        lm = find_lm(lm)
    path = lm.path if isinstance(lm, LanguageModel) else lm
    if languages and not any(english) and path and path.resolve() == bundled_lm().resolve():
        raise CtcasrError(
            f"The bundled {BUNDLED} is English, and the speech is in {languages[0]!r}. "
            "Leave out `lm`, or give a language model for that language."
        )
    return lm


def _uses_head(model: AcousticModel, ctc_weight: float | None) -> bool:
    if ctc_weight is not None and not 0 <= ctc_weight <= 1:
        raise CtcasrError(f"`ctc_weight` is a number from 0 to 1, not {ctc_weight!r}.")
    has_head = getattr(model, "head", None) is not None
    if ctc_weight not in (None, 1) and not has_head:
        raise CtcasrError("This model has a CTC head only. Leave out `ctc_weight`.")
    return has_head and ctc_weight != 1


def _head_search(model: AcousticModel, settings: SearchSettings, ctc: Decoder) -> HeadSearch | None:
    """The search that needs torch, if any. It shares the CTC search's lexicon and n-gram model."""
    if settings.head_options is None:
        return None
    from ctcasr.heads.search import HeadSearch
    from ctcasr.models.config import ModelConfig
    from ctcasr.models.model import Model
    from ctcasr.models.store import read_blstm

    head, emit = None, 1
    if settings.uses_head and isinstance(model, Model):
        config = ModelConfig.read(folder := model.spec.folder())
        head, emit = read_blstm(folder, config).requires_grad_(False).head, config.shape.emit
    lm = load_any_lm(settings.character_lm) if settings.character_lm else ctc.lm
    return HeadSearch(model.alphabet, settings.head_options, head, emit, lm, ctc.lexicon, settings.ctc_weight)
