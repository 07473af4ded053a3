"""CTC checkpoints in the format of transformers, as modules from samples to log-probabilities."""

from typing import Any

import torch
from torch import nn

from ctcasr.models.conversions import Metadata
from ctcasr.models.spec import ModelSpec
from ctcasr.models.spectral import PowerSpectrum, standardise
from ctcasr.models.transformers_folder import load_network, load_part


class _Waveform(nn.Module):
    def __init__(self, extractor: Any) -> None:
        super().__init__()
        self.normalise = extractor.do_normalize

    def forward(self, samples: torch.Tensor) -> torch.Tensor:
        if not self.normalise:
            return samples
        return (samples - samples.mean()) / (samples.var(correction=0) + 1e-7).sqrt()


class _ParakeetMel(nn.Module):
    def __init__(self, extractor: Any) -> None:
        super().__init__()
        self.emphasis = extractor.preemphasis or 0.0
        window = torch.hann_window(extractor.win_length, periodic=False)
        self.spectrum = PowerSpectrum(
            window, extractor.n_fft, extractor.hop_length, extractor.feature_size, extractor.sampling_rate
        )

    def forward(self, samples: torch.Tensor) -> torch.Tensor:
        emphasised = samples - self.emphasis * nn.functional.pad(samples[:-1], (1, 0))
        return standardise(torch.log(self.spectrum(emphasised) + 2**-24))


class _OwnExtractor(nn.Module):
    """Any other input. It passes through NumPy and cannot be traced, so such a model stays in torch."""

    def __init__(self, extractor: Any) -> None:
        super().__init__()
        self.extractor = extractor

    def forward(self, samples: torch.Tensor) -> torch.Tensor:
        if torch.jit.is_tracing():
            raise NotImplementedError(f"{type(self.extractor).__name__} has no converted form.")
        rate = self.extractor.sampling_rate
        inputs = self.extractor(samples.cpu().numpy(), sampling_rate=rate, return_tensors="pt")
        frames = (
            int(inputs["attention_mask"].sum()) if "attention_mask" in inputs else None
        )  # without padding
        return inputs[self.extractor.model_input_names[0]][0, :frames].to(samples.device)


_INPUTS = {"Wav2Vec2FeatureExtractor": _Waveform, "ParakeetFeatureExtractor": _ParakeetMel}


class _Pretrained(nn.Module):
    def __init__(self, extractor: Any, model: nn.Module) -> None:
        super().__init__()
        self.inputs = _INPUTS.get(type(extractor).__name__, _OwnExtractor)(extractor)
        self.model = model

    def forward(self, samples: torch.Tensor) -> torch.Tensor:
        return self.model(self.inputs(samples)[None]).logits[0].log_softmax(-1)


def build(spec: ModelSpec) -> tuple[nn.Module, Metadata]:
    name, folder = spec.name, spec.folder()
    model = load_network(name, folder, "AutoModelForCTC", {"attn_implementation": "eager"})
    extractor, tokenizer = (
        load_part(name, folder, kind) for kind in ("AutoFeatureExtractor", "AutoTokenizer")
    )
    module = _Pretrained(extractor, model).eval()
    with torch.no_grad():
        short, long = (module(torch.ones(extractor.sampling_rate * seconds)) for seconds in (1, 3))
    delimiter = getattr(tokenizer, "word_delimiter_token", None)
    tokens = tokenizer.convert_ids_to_tokens(list(range(short.shape[1])))
    return module, {
        "tokens": [" " if token and token == delimiter else token or "" for token in tokens],
        "notes": [],
        "blank": model.config.pad_token_id,
        "sample_rate": extractor.sampling_rate,
        "frame_samples": round(2 * extractor.sampling_rate / (len(long) - len(short))),
    }
