"""Loads any CTC checkpoint that transformers can. Once one is converted, this needs neither it nor torch."""

import random
import re
import unicodedata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ctcasr.core.alphabet import Alphabet
from ctcasr.core.errors import CtcasrError, log
from ctcasr.core.types import Frames
from ctcasr.models import hub
from ctcasr.models.checkpoint import load_network, load_part, read_json
from ctcasr.models.conversions import Metadata
from ctcasr.models.model import Model
from ctcasr.models.spec import ModelSpec
from ctcasr.models.torch_modules import load_module

if TYPE_CHECKING:
    from torch import Tensor, nn

_PHONEME_TOKENIZER = "Wav2Vec2PhonemeCTCTokenizer"
_WHOLE_FRAMES = 15 * 2**12
"""A number of samples that every frame length in use divides."""


def load(spec: ModelSpec, device: str) -> Model:
    # A checkpoint with an adapter for each language has a conversion for each.
    name = f"{spec.source} {spec.language}" if spec.language and not spec.languages else str(spec.source)
    module = load_module(name, spec.fingerprint(), lambda: _build(spec), device, title=spec.name)
    metadata = module.metadata
    for note in metadata["notes"]:
        log.info(f"%s {note}", spec.name)
    alphabet = Alphabet.from_tokens(metadata["tokens"], metadata["blank"], phonemes=metadata["phonemes"])
    rates = metadata["sample_rate"], metadata["frame_samples"]
    return Model(spec, alphabet, *rates, lambda samples: Frames(module.run(samples)[0]))


def _build(spec: ModelSpec) -> tuple[nn.Module, Metadata]:
    import torch

    folder = spec.folder()
    model = load_network(spec.name, folder, "AutoModelForCTC", {"attn_implementation": "eager"})
    extractor = load_part(spec.name, folder, "AutoFeatureExtractor")
    tokenizer = _tokenizer(spec, folder)
    notes = _select_language(spec, model, tokenizer) + _note_unused_lm(folder)
    module, rate = _network(extractor, model), extractor.sampling_rate
    with torch.no_grad():  # The frame rate is measured, since each architecture describes it in its own way.
        short, long = (module(torch.ones(rate + more)) for more in (0, _WHOLE_FRAMES))
    tokens = _tokens(tokenizer, short.shape[1])
    blank = _blank(spec, model.config, tokenizer, tokens)
    phonemes = type(tokenizer).__name__ == _PHONEME_TOKENIZER
    _check_spelling(spec, Alphabet.from_tokens(tokens, blank, phonemes=phonemes), tokenizer, tokens)
    frame_samples = round(_WHOLE_FRAMES / (len(long) - len(short)))
    return module, {
        "tokens": tokens,
        "blank": blank,
        "phonemes": phonemes,
        "sample_rate": rate,
        "frame_samples": frame_samples,
        "notes": notes,
    }


def _network(extractor: Any, model: nn.Module) -> nn.Module:
    """One module from samples to log-probabilities."""
    import torch

    def model_input(samples: Tensor) -> Tensor:
        kind = type(extractor).__name__
        if kind == "Wav2Vec2FeatureExtractor":
            if not extractor.do_normalize:
                return samples
            return (samples - samples.mean()) / (samples.var(correction=0) + 1e-7).sqrt()
        # Any other input passes through NumPy and cannot be traced, so such a model stays in torch.
        if torch.jit.is_tracing():
            raise NotImplementedError(f"{kind} has no converted form.")
        inputs = extractor(samples.cpu().numpy(), sampling_rate=extractor.sampling_rate, return_tensors="pt")
        unpadded = int(inputs["attention_mask"].sum()) if "attention_mask" in inputs else None
        return inputs[extractor.model_input_names[0]][0, :unpadded].to(samples.device)

    class Network(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, samples: torch.Tensor) -> torch.Tensor:
            return self.model(model_input(samples)[None]).logits[0].log_softmax(-1)

    return Network().eval()


def _tokenizer(spec: ModelSpec, folder: Path) -> Any:
    saved = read_json(folder / "tokenizer_config.json")
    # A phoneme tokenizer would look for eSpeak, which only encoding needs.
    options = {"do_phonemize": False} if saved.get("tokenizer_class") == _PHONEME_TOKENIZER else {}
    return load_part(spec.name, folder, "AutoTokenizer", options)


def _word_delimiter(tokenizer: Any) -> str | None:
    # After loading, transformers 5 has the saved delimiter in this map, but "|" in the attribute.
    return tokenizer.special_tokens_map.get(
        "word_delimiter_token", getattr(tokenizer, "word_delimiter_token", None)
    )


def _note_unused_lm(folder: Path) -> list[str]:
    # The LM itself is not downloaded from the hub, but a checkpoint that has one also has alphabet.json.
    if not any((folder / name).exists() for name in ("language_model", "alphabet.json")):
        return []
    return [
        "comes with a language model, which is used only if its file in language_model/ is given as `lm`."
    ]


def _select_language(spec: ModelSpec, model: Any, tokenizer: Any) -> list[str]:
    """An MMS checkpoint has a vocabulary and an adapter for each language. Load those of `spec.language`."""
    if not (own := getattr(tokenizer, "target_lang", None)):
        return []
    if spec.language is None:
        return [
            f"is transcribing the language {own}. Set `language` for another of its {len(tokenizer.vocab)}."
        ]
    language = "eng" if spec.language == "en" else spec.language
    if language not in tokenizer.vocab:
        near = sorted(tokenizer.vocab, key=lambda code: (not code.startswith(language[:2]), code))[:8]
        raise CtcasrError(
            f"{spec.name} has no language {language!r}. Set `language` to one of its own codes, "
            f"such as {', '.join(near)}."
        )
    adapter = f"adapter.{language}.safetensors"
    if isinstance(spec.source, str):
        hub.download(spec.source, [adapter], spec.revision, lambda folder: (folder / adapter).is_file())
    if (spec.folder() / adapter).is_file():
        model.load_adapter(language, use_safetensors=True, local_files_only=True)
    elif language != own:
        raise CtcasrError(f"{spec.name} has no {adapter}. Put that file in its folder.")
    tokenizer.set_target_lang(language)
    return []


def _tokens(tokenizer: Any, count: int) -> list[str]:
    """The token of each output column, in a form that `Alphabet.from_tokens` reads."""
    delimiter = _word_delimiter(tokenizer)
    silent = {None, *tokenizer.all_special_tokens} - {delimiter or ""}
    tokens = [
        "" if token in silent else token for token in tokenizer.convert_ids_to_tokens(list(range(count)))
    ]
    if type(tokenizer).__name__ == "Wav2Vec2CTCTokenizer" and tokenizer.do_lower_case:
        tokens = [token if re.fullmatch(r"\[[A-Z]+\]", token) else token.lower() for token in tokens]
    return [" " if token == delimiter else token for token in tokens]


def _blank(spec: ModelSpec, config: Any, tokenizer: Any, tokens: list[str]) -> int:
    """The blank's column. Most checkpoints record it only as their padding, in the model or the tokenizer."""
    if (blank := getattr(config, "blank_token_id", None)) is not None:
        return blank
    for padding in (config.pad_token_id, tokenizer.pad_token_id):
        if padding in range(len(tokens)) and not tokens[padding]:
            return padding
    raise CtcasrError(
        f"{spec.name} does not say which label is the blank. Set blank_token_id in config.json."
    )


def _check_spelling(spec: ModelSpec, alphabet: Alphabet, tokenizer: Any, tokens: list[str]) -> None:
    """Refuse a tokenizer that joins its tokens in some other way than the alphabet does."""

    def comparable(text: str) -> str:  # Some tokenizers tidy the spaces around punctuation.
        return re.sub(r" ?([^\w ]) ?", r"\1", " ".join(unicodedata.normalize("NFKC", text).split()))

    usable = [
        at for at, token in enumerate(tokens) if alphabet.labels[at] and token not in ("|", "<space>", "<sp>")
    ]
    choose = random.Random(0).sample
    for labels in (choose(usable, min(3, len(usable))) for _ in range(200)):
        theirs = tokenizer.decode(labels, clean_up_tokenization_spaces=False).removeprefix("##")
        theirs = theirs.replace(_word_delimiter(tokenizer) or " ", " ")
        # Random bytes are seldom whole characters.
        if "\ufffd" not in theirs and comparable(theirs) != comparable(ours := alphabet.decode(labels)):
            raise CtcasrError(
                f"{spec.name} has a kind of tokenizer that is not supported: it writes "
                f"{[tokens[at] for at in labels]} as {theirs!r}, not {ours!r}."
            )
