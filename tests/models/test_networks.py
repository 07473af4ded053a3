import json

import numpy as np
import pytest
import torch
import transformers

import ctcasr
from ctcasr.models import whisper
from ctcasr.models.blstm import Bidirectional, Blstm, _mirror
from ctcasr.models.config import ModelConfig, Shape
from ctcasr.models.front_ends import build_front_end
from ctcasr.models.spectral import Pitch
from ctcasr.models.store import write_model
from ctcasr.models.tracing import export
from ctcasr.training.settings import PRESETS, Settings


@pytest.fixture
def own_model(tmp_path, monkeypatch):
    monkeypatch.setenv("CTCASR_CACHE", str(tmp_path / "cache"))
    torch.manual_seed(0)
    config = ModelConfig(PRESETS["mel"][0], Shape(2, 64, 4, 2), ("", " ", "a", "b"))
    write_model(tmp_path / "model", config, Blstm(config))
    return tmp_path / "model"


def test_graves2014_has_the_papers_size():
    blstm = Blstm(ModelConfig(*PRESETS["graves2014"], ("x",) * 43))
    assert sum(each.numel() for each in blstm.parameters()) == pytest.approx(26.5e6, rel=0.02)


def test_padded_layer_equals_torchs_bidirectional_lstm_on_each_clip():
    layer, oracle = Bidirectional(5, 7), torch.nn.LSTM(5, 7, bidirectional=True)
    reverse = {f"{name}_reverse": value for name, value in layer.backward.state_dict().items()}
    oracle.load_state_dict(layer.onward.state_dict() | reverse)
    x, lengths = torch.randn(9, 3, 5), torch.tensor([9, 1, 4])
    together = layer(x, _mirror(9, lengths))
    for clip, length in enumerate(lengths):
        torch.testing.assert_close(together[:length, clip], oracle(x[:length, clip])[0])


def test_whisper_encoder_equals_transformers(tmp_path):
    sizes = {"d_model": 128, "encoder_layers": 2, "encoder_attention_heads": 2, "encoder_ffn_dim": 512}
    config = transformers.WhisperConfig(**sizes, decoder_layers=0, init_std=0.1)
    model = transformers.WhisperForConditionalGeneration(config).eval()
    model.save_pretrained(tmp_path)
    log_mel = torch.randn(3000, 80)
    with torch.no_grad():
        expected = model.model.encoder(log_mel.T[None]).last_hidden_state[0]
        torch.testing.assert_close(whisper.read(tmp_path, (2,)).encode(log_mel), expected, atol=1e-3, rtol=0)


def test_halved_whisper_encoder_equals_transformers_on_averaged_frames(tmp_path):
    sizes = {"d_model": 128, "encoder_layers": 3, "encoder_attention_heads": 2, "encoder_ffn_dim": 512}
    config = transformers.WhisperConfig(**sizes, decoder_layers=0, init_std=0.1)
    model = transformers.WhisperForConditionalGeneration(config).eval()
    model.save_pretrained(tmp_path)
    model.model.encoder.layers[2].register_forward_pre_hook(
        lambda _, inputs: ((inputs[0][:, ::2] + inputs[0][:, 1::2]) / 2, *inputs[1:])
    )
    log_mel, ours = torch.randn(3000, 80), whisper.read(tmp_path, (3,), halved=True)
    with torch.no_grad():
        expected = model.model.encoder(log_mel.T[None]).last_hidden_state[0]
        torch.testing.assert_close(ours.encode(log_mel), expected, atol=1e-3, rtol=0)
        assert [len(ours.encode(log_mel[:length])) for length in (8, 9, 10, 11)] == [2, 2, 2, 3]


def test_whisper_input_equals_transformers_apart_from_the_level(speech):
    encoder = whisper.WhisperEncoder(64, 80, (1,))
    ours = encoder.log_mel(torch.from_numpy(speech))
    theirs = transformers.WhisperFeatureExtractor()(speech, sampling_rate=16000)["input_features"][0].T
    assert np.ptp((ours.numpy() - theirs[: len(ours)])[2:-2]) < 5e-3
    torch.testing.assert_close(encoder.log_mel(torch.from_numpy(speech) / 30), ours, atol=5e-3, rtol=0)


def test_int8_follows_torch_at_any_length(own_model, speech, monkeypatch, warnings):
    fast = ctcasr.load_model(own_model)
    monkeypatch.setenv("CTCASR_BACKEND", "torch")
    exact = ctcasr.load_model(own_model)
    assert not warnings
    for length in (3000, 16001, 40000):
        expected = exact.log_probs(speech[:length])
        assert len(expected) == pytest.approx(length / fast.frame_samples, abs=2)
        assert 0 < np.abs(fast.log_probs(speech[:length]) - expected).max() < 0.08
    assert [len(fast.log_probs(speech[:length])) for length in (0, 1)] == [0, 1]


def test_a_front_end_with_nothing_to_quantise_converts_in_silence(capfd, tmp_path):
    export(build_front_end(PRESETS["mel"][0]), {}, np.asarray, tmp_path)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("preset", ["vgg", "pyramid"])
def test_subsampling_encoders_ignore_padding_and_convert(preset, own_model, speech, monkeypatch, warnings):
    config = ModelConfig(*Settings(preset=preset, pitch=True, layers=2, cells=32).network(), ("", " ", "a"))
    blstm, frames, steps = Blstm(config), torch.randn(9, 3, 4 * 83), torch.tensor([9, 1, 4])
    together = blstm(frames, steps)
    for clip, length in enumerate(steps):
        torch.testing.assert_close(
            together[:length, [clip]], blstm(frames[:length, [clip]]), atol=1e-4, rtol=0
        )
    write_model(own_model, config, blstm)
    fast = ctcasr.load_model(own_model).log_probs(speech)
    monkeypatch.setenv("CTCASR_BACKEND", "torch")
    assert not warnings and len(fast) == len(speech) // 640 * 2
    assert np.abs(fast - ctcasr.load_model(own_model).log_probs(speech)).mean() < 0.02


@pytest.mark.parametrize("hertz", [70, 110, 220, 380])
def test_pitch_finds_the_fundamental_of_a_buzz_and_none_in_noise(hertz):
    phase = torch.arange(16000) * 2 * np.pi * hertz / 16000
    voicing, pitch = Pitch(160).track(sum((phase * harmonic).sin() for harmonic in (1, 2, 3)))
    assert pitch[5:-5].exp().numpy() == pytest.approx(hertz, rel=0.02) and voicing[5:-5].min() > 0.9
    assert Pitch(160).track(torch.randn(16000, generator=torch.Generator().manual_seed(0)))[0].mean() < 0.5


def test_a_model_of_format_1_opens_unchanged(own_model, speech):
    expected = ctcasr.load_model(own_model).log_probs(speech)
    fields = json.loads((own_model / "config.json").read_text()) | {"format_version": 1}
    del fields["head"], fields["shape"]["channels"], fields["shape"]["pyramid"]
    (own_model / "config.json").write_text(json.dumps(fields))
    assert np.array_equal(ctcasr.load_model(own_model).log_probs(speech), expected)
