"""Tiny random Granite and Parakeet models against transformers."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import tokenizers
import torch
import transformers
from transformers import audio_utils

import ctcasr
from ctcasr.core.errors import CtcasrError
from ctcasr.models import granite, parakeet
from ctcasr.models.onnx_graph import Graph, to_bytes
from ctcasr.models.spec import find_model

pytestmark = [pytest.mark.usefixtures("cache"), pytest.mark.filterwarnings("ignore:Using the model-agnostic")]

PIECES = [
    "<unk>",
    "<|nospeech|>",
    *(start + letter for start in ("▁", "") for letter in "aBcDeFgHiJkLmNoPqRs"),
]
SIZES = {"hidden_size": 64, "intermediate_size": 96, "num_attention_heads": 2, "num_key_value_heads": 2}


def save(model, folder, pieces):
    """Give every weight a value that matters, since transformers starts many of them at 0 or 1."""
    for name, value in model.state_dict().items():
        if value.is_floating_point():
            value.normal_(0, value[0].numel() ** -0.5 if value.dim() > 1 else 0.1)
            value += name.endswith("running_var") or "norm" in name and name.endswith("weight")
    model.save_pretrained(folder)
    vocabulary = tokenizers.models.BPE({piece: at for at, piece in enumerate(pieces)}, [])
    tokenizers.Tokenizer(vocabulary).save(str(folder / "tokenizer.json"))
    return model.eval().requires_grad_(False)


def tiny_granite(folder):
    torch.manual_seed(0)
    encoder = SIZES | {"head_dim": 32, "num_hidden_layers": 4, "context_size": 12, "vocab_size": len(PIECES)}
    config = transformers.GraniteSpeech5CTCConfig(
        encoder_config=encoder, vocab_size=len(PIECES), pad_token_id=0
    )
    return save(transformers.GraniteSpeech5ForCTC(config), folder, PIECES)


def tiny_parakeet(folder, transducer):
    torch.manual_seed(0)
    encoder = SIZES | {"num_hidden_layers": 2, "subsampling_conv_channels": 16, "scale_input": not transducer}
    blank, common = len(PIECES), {"vocab_size": len(PIECES) + 1}
    if transducer:
        encoder |= {"num_mel_bins": 128, "attention_bias": False, "convolution_bias": False}
        config = transformers.ParakeetTDTConfig(
            encoder_config=encoder, **common, blank_token_id=blank, pad_token_id=0, decoder_hidden_size=32
        )
        return save(transformers.ParakeetForTDT(config), folder, [*PIECES, "<blank>"])
    config = transformers.ParakeetCTCConfig(encoder_config=encoder, **common, pad_token_id=blank)
    return save(transformers.ParakeetForCTC(config), folder, [*PIECES, "<pad>"])


@pytest.fixture(params=["torch", "unrounded", "int8"])
def tolerance(request, monkeypatch, cache):
    """Each way to run a model. Without rounding, the ONNX graph must equal transformers."""
    if request.param == "torch":
        monkeypatch.setenv("CTCASR_BACKEND", "torch")
    if request.param == "unrounded":

        def normed_linears(graph, x, norm, *layers):
            return [graph.float_linear(graph.layer_norm(x, norm), layer) for layer in layers]

        monkeypatch.setattr(Graph, "linear", Graph.float_linear)
        monkeypatch.setattr(Graph, "normed_linears", normed_linears)
    return 0.3 if request.param == "int8" else 0.01


def test_neighbouring_bytes_cannot_saturate_sixteen_bits():
    weight = np.random.default_rng(0).normal(size=(301, 50))
    data, scale = to_bytes(weight)
    assert 255 * np.abs(data[:-1:2].astype(int) + data[1::2]).max() < 2**15
    assert (np.abs(data * scale - weight) <= scale * 0.501).all()


def test_a_few_large_inputs_do_not_drown_the_others(tmp_path):
    random = np.random.default_rng(0)
    x, weight = (random.normal(size=(size, 1024)).astype(np.float32) for size in (50, 40))
    x[np.arange(50), random.integers(1024, size=50)] = 60
    x[::2] *= 1000
    graph, exact = Graph(tmp_path), x @ weight.T
    error = graph.linear(graph.input("x", x), (weight, None)).example - exact
    assert (np.linalg.norm(error[::2], axis=1) < 0.03 * np.linalg.norm(exact[::2], axis=1)).all()
    assert np.linalg.norm(error) < 0.02 * np.linalg.norm(exact)


@pytest.mark.parametrize("length", [16000, 16159, 16160, 16161])
def test_granite_features_follow_its_extractor(speech, length):
    """The extractor needs torchaudio, so its steps are repeated with transformers' own spectrogram."""
    samples, frames = speech[:length], -(-(length // 160) // 2) * 2
    padded = np.pad(samples, (0, max(0, 160 * (frames - 1) + 1 - length)))
    filters = audio_utils.mel_filter_bank(257, 80, 0, 8000, 16000, mel_scale="htk")
    window = audio_utils.window_function(400, "hann")
    logs = audio_utils.spectrogram(padded, window, 400, 160, 512, 2, mel_filters=filters, log_mel="log10")
    logs = np.maximum(logs[:, :frames], logs[:, :frames].max() - 8) / 4 + 1
    deltas = [np.correlate(np.pad(band, 1, "edge"), [-0.5, 0, 0.5]) for band in logs]
    np.testing.assert_allclose(
        granite.features(samples), np.vstack([logs, deltas]).T.reshape(-1, 320), atol=1e-3
    )


def test_granite_gives_transformers_frames_at_any_length(tmp_path, speech, tolerance):
    oracle = tiny_granite(tmp_path)
    model, lower = ctcasr.load_model(tmp_path), granite.lower_half("cpu", find_model(tmp_path))
    assert model.alphabet.labels[:3] == ("", "", " a") and model.spec.written
    # The lengths give less than one run of attention, whole runs, and runs with one frame more.
    for length in (1600, 3000, 12 * 1280, 13 * 1280, 40000):
        expected = oracle(torch.tensor(granite.features(speech[:length]))[None], output_hidden_states=True)
        log_probs, middle = model.log_probs(speech[:length]), lower(speech[:length])
        assert len(log_probs) == length // model.frame_samples
        # Only the likeliest 32 of the 40 pieces are fed back, which moves the output a little.
        np.testing.assert_allclose(log_probs, expected.logits[0].log_softmax(1), atol=tolerance + 0.01)
        states = expected.hidden_states[2][0]
        np.testing.assert_allclose(middle.states, states, atol=tolerance)
        probabilities = np.take_along_axis(oracle.encoder.out(states).softmax(1).numpy(), middle.pieces, 1)
        np.testing.assert_allclose(middle.probabilities, probabilities, rtol=tolerance)
    assert [len(model.log_probs(speech[:length])) for length in (0, 1)] == [0, 1]


def test_parakeet_gives_transformers_frames_at_any_length(tmp_path, speech, tolerance):
    oracle = tiny_parakeet(tmp_path, transducer=False)
    model = ctcasr.load_model(tmp_path)
    assert model.alphabet.blank == len(PIECES)
    for length in (3000, 12800, 40000):
        inputs = transformers.ParakeetFeatureExtractor()(
            speech[:length], sampling_rate=16000, return_tensors="pt"
        )
        output = oracle.generate(**inputs, return_dict_in_generate=True)
        frames = -(-(length // 160) // 8)  # transformers pads the features with one masked frame.
        expected = output.logits[0, :frames].log_softmax(1)
        np.testing.assert_allclose(model.log_probs(speech[:length]), expected, atol=tolerance)
    assert np.isfinite(model.log_probs(np.zeros(16000, np.float32))).all()
    with pytest.raises(CtcasrError, match="at most 80 s"):
        model.log_probs(np.zeros(16000 * 90, np.float32))


def test_the_transducer_gives_transformers_tokens_and_times(tmp_path, speech, tolerance):
    oracle = tiny_parakeet(tmp_path, transducer=True)
    inputs = transformers.ParakeetFeatureExtractor(128)(speech, sampling_rate=16000, return_tensors="pt")
    # A random network repeats one label. These changes make its choices follow the audio and the last labels.
    blank, frames = len(PIECES), oracle.get_audio_features(**inputs).pooler_output[0]
    oracle.encoder_projector.bias.sub_(frames.mean(0)).div_(frames.std(0))
    oracle.encoder_projector.weight /= frames.std(0)[:, None]
    oracle.decoder.embedding.weight *= 30
    oracle.decoder.decoder_projector.weight *= 3
    oracle.joint.head.weight -= oracle.joint.head.weight.mean(1, keepdim=True)
    oracle.joint.head.bias[blank : blank + 2] = torch.tensor([1, -0.3])  # The blank, and a duration of 0.
    oracle.save_pretrained(tmp_path)
    model = ctcasr.load_model(tmp_path)
    output = oracle.generate(
        **inputs,
        decoder_start_token_id=blank,
        suppress_tokens=list(range(blank + 1, blank + 6)),
        max_length=300,
    )
    labels, durations = output.sequences[0, 1:].tolist(), output.durations[0, 1:].numpy()
    starts = (durations.cumsum() - durations).tolist()
    expected = [(label, start) for label, start in zip(labels, starts, strict=True) if 1 < label < blank]
    tokens = model.tokens(speech)
    # Rounding can turn a close choice. Also, transformers never leaves a frame on which this network loops.
    compared = 3 if tolerance > 0.1 else 12
    assert len(set(labels[:12])) > 4 and blank in labels[:12] and 0 in durations[:12]
    assert [token[:2] for token in tokens][:compared] == expected[:compared]
    assert all(0 < token.probability <= 1 and token.start < token.end <= 32 for token in tokens)
    assert not model.has_ctc and model.tokens(speech[:0]) == []
    with pytest.raises(CtcasrError, match="is a transducer"):
        model.log_probs(speech)


def test_a_transducer_that_never_advances_is_moved_on():
    def step(frame, label, state):
        return [np.log([[0.6, 0.3, 0.1, 0.9, 0.1]]), state]

    metadata = {"blank": 2, "durations": [0, 1], "most_per_frame": 3, "state_shape": [1]}
    tokens = parakeet.greedy_tokens(np.zeros((2, 1)), step, metadata)
    assert tokens == [(0, at, at + 1, pytest.approx(0.6)) for at in (0, 0, 0, 1, 1, 1)]


def test_not_even_a_first_run_imports_torch_or_transformers(tmp_path):
    tiny_granite(tmp_path / "granite").to(torch.bfloat16).save_pretrained(tmp_path / "granite")
    tiny_parakeet(tmp_path / "tdt", transducer=True)
    code = "import sys, ctcasr; [*map(ctcasr.load_model, sys.argv[1:])]; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, tmp_path / "granite", tmp_path / "tdt"])
    assert {b"onnxruntime", b"torch", b"transformers"} & set(modules.split()) == {b"onnxruntime"}


def test_a_checkpoint_that_is_not_as_expected_is_refused(tmp_path):
    tiny_parakeet(tmp_path, transducer=False)
    with pytest.raises(CtcasrError, match="model.safetensors is damaged"):
        ctcasr.load_model(replace(find_model(tmp_path), sha256="0" * 64))
    (tmp_path / "preprocessor_config.json").write_text(json.dumps({"sampling_rate": 8000}))
    with pytest.raises(CtcasrError, match="sampling_rate = 8000, and only 16000"):
        ctcasr.load_model(tmp_path)


@pytest.mark.parametrize("longest_heard", [400, 150, 90])
def test_speech_that_the_transducer_skips_is_decoded_again(longest_heard):
    """This decoder writes at most five labels, and nothing at all for a long input."""
    from ctcasr.models.model import Token
    from ctcasr.models.parakeet import FRAME_SAMPLES, without_skips

    spoken = np.zeros(361, int)
    spoken[::40] = np.arange(1, 11)

    def decode(samples):
        labels = samples[::FRAME_SAMPLES].astype(int)
        heard = np.flatnonzero(labels)[:5] if len(labels) <= longest_heard else []
        return [Token(labels[at], at, at + 1, 1.0) for at in heard]

    tokens = without_skips(decode, spoken.repeat(FRAME_SAMPLES).astype(np.float32))
    assert [(token.label, token.start) for token in tokens] == [(n + 1, 40 * n) for n in range(10)]
