"""Loading what a search may ask: a model's second head, and a character LSTM. Both need torch."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from ctcasr.lm.load import load_lm
from ctcasr.lm.model import LanguageModel

if TYPE_CHECKING:
    from ctcasr.core.types import AcousticModel
    from ctcasr.search.decoder import Decoder
    from ctcasr.search.results import Search


def is_character_lm(lm: object) -> bool:
    return isinstance(lm, str | Path) and Path(lm).expanduser().is_dir()


def load_any_lm(name: str | Path, encoding: str = "utf-8") -> LanguageModel:
    """An n-gram file, or the folder of a character LSTM."""
    if not is_character_lm(name):
        return load_lm(name, encoding)
    from ctcasr.heads.character_lm import CharacterLm

    return CharacterLm(Path(name).expanduser())


def head_search(
    model: AcousticModel, with_head: bool, ctc: Decoder, character_lm: str | Path | None, **given: Any
) -> Search:
    """It has the lexicon of the CTC decoder, and its LM too unless a character LSTM is given."""
    from ctcasr.heads.decoder import HeadDecoder
    from ctcasr.models.config import ModelConfig
    from ctcasr.models.load import Model, model_folder
    from ctcasr.models.store import read_blstm

    head, emit = None, 1
    if with_head and isinstance(model, Model):
        config = ModelConfig.read(folder := model_folder(model.place))
        head, emit = read_blstm(folder, config).requires_grad_(False).head, config.shape.emit
    lm = load_any_lm(character_lm) if character_lm else ctc.lm
    return HeadDecoder(model.alphabet, head, emit, lm, ctc.lexicon, **given)
