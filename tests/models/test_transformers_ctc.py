"""Any CTC checkpoint gives the text that transformers gives, or is refused with the cause."""

import json
import string
from itertools import groupby

import numpy as np
import pytest
import tokenizers
import torch
import transformers
from safetensors.torch import save_file
from tokenizers import decoders, pre_tokenizers

import ctcasr
from ctcasr.core.errors import CtcasrError
from ctcasr.models.causal_lm import CausalLm
from ctcasr.models.spec import choose_model

LETTERS = ["<pad>", "<s>", "</s>", "<unk>", "|", *"ABCDEFGH'"]


@pytest.fixture(autouse=True)
def float32(monkeypatch, cache):
    monkeypatch.setenv("CTCASR_BACKEND", "torch")


def numbered(tokens):
    return {token: at for at, token in enumerate(tokens)}


def tokenizer_of(folder, vocabulary, kind=transformers.Wav2Vec2CTCTokenizer, **options):
    (folder / "vocab.json").write_text(json.dumps(vocabulary))
    return kind(str(folder / "vocab.json"), **options)


def subword_tokenizer(tokens, decoder):
    backend = tokenizers.Tokenizer(tokenizers.models.BPE(numbered(["<pad>", *tokens]), []))
    backend.decoder = decoder
    return transformers.TokenizersBackend(tokenizer_object=backend, pad_token="<pad>")


def checkpoint(folder, tokenizer, width=32, **options):
    sizes = {"hidden_size": width, "intermediate_size": width, "conv_dim": (width,) * 7}
    sizes |= {"num_hidden_layers": 1, "num_attention_heads": 2, "vocab_size": len(tokenizer)}
    torch.manual_seed(0)
    model = transformers.Wav2Vec2ForCTC(transformers.Wav2Vec2Config(**sizes | options))
    for part in (tokenizer, transformers.Wav2Vec2FeatureExtractor(), model):
        part.save_pretrained(folder)
    return model.eval().requires_grad_(False)


def their_frames(model, speech):
    inputs = transformers.Wav2Vec2FeatureExtractor()(speech, sampling_rate=16000, return_tensors="pt")
    return model(**inputs).logits[0].log_softmax(1).detach().numpy()


def test_a_checkpoint_gives_its_own_frames(tmp_path, speech, monkeypatch, warnings):
    tokenizer = tokenizer_of(tmp_path, numbered(["A", "|", "<unk>", "<pad>"]))
    expected = their_frames(checkpoint(tmp_path, tokenizer, 128, vocab_size=4, pad_token_id=3), speech)
    for backend, tolerance in (("torch", 1e-4), ("int8", 0.08)):
        monkeypatch.setenv("CTCASR_BACKEND", backend)
        ours = ctcasr.load_model(tmp_path)
        assert (ours.alphabet.labels, ours.alphabet.blank, ours.frame_samples) == (("A", " ", "", ""), 3, 320)
        assert np.abs(ours.log_probs(speech) - expected).max() < tolerance
    assert not warnings and not ours.spec.written


TOKENIZERS = {
    "letters": (lambda folder: tokenizer_of(folder, numbered(LETTERS)), [*"BAD|EGG'"]),
    "lower case": (lambda folder: tokenizer_of(folder, numbered(LETTERS), do_lower_case=True), [*"BAD|EGG"]),
    "other delimiter": (
        lambda folder: tokenizer_of(folder, numbered([*LETTERS[:4], *"_AB"]), word_delimiter_token="_"),
        [*"AB_BA"],
    ),
    "phonemes": (
        lambda folder: tokenizer_of(
            folder,
            numbered([*LETTERS[:4], "h", "ə", "l", "oʊ"]),
            transformers.Wav2Vec2PhonemeCTCTokenizer,
            do_phonemize=False,
        ),
        ["h", "ə", "l", "oʊ"],
    ),
    "word pieces": (
        lambda _: subword_tokenizer(["un", "##do", "it", "."], decoders.WordPiece()),
        ["un", "##do", "it"],
    ),
    "byte fallback": (
        lambda _: subword_tokenizer(
            ["▁caf", "▁a", "e", *(f"<0x{byte:02X}>" for byte in range(256))],
            decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]),
        ),
        ["▁a", "▁caf", "<0xC3>", "<0xA9>"],
    ),
    "byte level": (
        lambda _: subword_tokenizer(
            [*sorted(pre_tokenizers.ByteLevel.alphabet()), "Ġcaf", "Ġa"], decoders.ByteLevel()
        ),
        ["Ġa", "Ġcaf", "Ã", "©"],
    ),
}


@pytest.mark.parametrize("kind", TOKENIZERS)
def test_the_text_is_the_tokenizers(tmp_path, kind):
    make, tokens = TOKENIZERS[kind]
    tokenizer = make(tmp_path)
    checkpoint(tmp_path, tokenizer)
    labels = [label for label, _ in groupby(tokenizer.convert_tokens_to_ids(tokens))]
    assert ctcasr.load_model(tmp_path).alphabet.decode(labels) == tokenizer.decode(labels).strip() != ""


def test_a_vocabulary_in_vocab_txt_is_read(tmp_path):
    checkpoint(tmp_path, tokenizer_of(tmp_path, numbered(LETTERS)), vocab_size=7)
    for path in [*tmp_path.glob("*token*"), tmp_path / "vocab.json"]:
        path.unlink()
    (tmp_path / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nun\n##do\n")
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": "BertTokenizer"}))
    assert ctcasr.load_model(tmp_path).alphabet.decode([5, 6, 1, 5]) == "undo un"


def test_a_tokenizer_of_an_unknown_kind_is_refused(tmp_path):
    checkpoint(
        tmp_path, subword_tokenizer([f"{c}</w>" for c in string.ascii_lowercase], decoders.BPEDecoder())
    )
    with pytest.raises(CtcasrError, match="kind of tokenizer that is not supported"):
        ctcasr.load_model(tmp_path)


@pytest.mark.parametrize(
    ("options", "blank"), [({"blank_token_id": 2}, 2), ({"pad_token_id": 1}, 1), ({"pad_token_id": 6}, 0)]
)
def test_the_blank_is_the_recorded_one_and_never_a_letter(tmp_path, options, blank):
    checkpoint(tmp_path, tokenizer_of(tmp_path, numbered(LETTERS)), **options)
    assert ctcasr.load_model(tmp_path).alphabet.blank == blank


def test_an_adapter_lowers_the_frame_rate(tmp_path, speech):
    oracle = checkpoint(tmp_path, tokenizer_of(tmp_path, numbered(LETTERS)), add_adapter=True)
    model = ctcasr.load_model(tmp_path)
    assert model.frame_samples == 8 * 320
    np.testing.assert_allclose(model.log_probs(speech), their_frames(oracle, speech), atol=1e-4)


def test_an_mms_checkpoint_loads_the_language_asked_for(tmp_path, speech, notes):
    vocabularies = {
        "eng": numbered(LETTERS),
        "deu": numbered([*LETTERS[:5], *"äöü"]),
        "fra": numbered(LETTERS),
    }
    tokenizer = tokenizer_of(tmp_path, vocabularies, target_lang="eng")
    english = checkpoint(tmp_path, tokenizer, adapter_attn_dim=4, do_stable_layer_norm=True)
    adapter = {
        name: torch.randn_like(value) for name, value in english.state_dict().items() if "adapter" in name
    }
    adapter |= {"lm_head.weight": torch.randn(8, 32), "lm_head.bias": torch.randn(8)}
    save_file(adapter, tmp_path / "adapter.deu.safetensors")
    assert "A" in ctcasr.load_model(tmp_path).alphabet.labels and "the language eng" in notes[0]
    assert "A" in ctcasr.load_model(choose_model(tmp_path, "en")).alphabet.labels

    german = ctcasr.load_model(choose_model(tmp_path, "deu"))
    oracle = transformers.Wav2Vec2ForCTC.from_pretrained(
        tmp_path, target_lang="deu", ignore_mismatched_sizes=True
    )
    assert german.alphabet.labels[5:] == ("ä", "ö", "ü")
    np.testing.assert_allclose(german.log_probs(speech), their_frames(oracle.eval(), speech), atol=1e-3)
    with pytest.raises(CtcasrError, match="no language 'de'.*such as deu, eng"):
        ctcasr.load_model(choose_model(tmp_path, "de"))
    with pytest.raises(CtcasrError, match="no adapter.fra.safetensors"):
        ctcasr.load_model(choose_model(tmp_path, "fra"))


def test_a_checkpoints_own_lm_is_mentioned(tmp_path, notes):
    checkpoint(tmp_path, tokenizer_of(tmp_path, numbered(LETTERS)))
    (tmp_path / "language_model").mkdir()
    ctcasr.load_model(tmp_path)
    assert "comes with a language model" in notes[0]


def test_a_checkpoint_that_cannot_work_is_refused_with_the_cause(tmp_path):
    model = checkpoint(tmp_path, tokenizer_of(tmp_path, numbered(LETTERS)))
    model.wav2vec2.save_pretrained(tmp_path)
    with pytest.raises(CtcasrError, match=r"no trained output layer \(lm_head"):
        ctcasr.load_model(tmp_path)
    (tmp_path / "vocab.json").unlink()
    with pytest.raises(CtcasrError, match="has no tokenizer"):
        ctcasr.load_model(tmp_path)
    (tmp_path / "model.safetensors").rename(tmp_path / "pytorch_model.bin")
    with pytest.raises(CtcasrError, match="pytorch_model.bin are not read"):
        ctcasr.load_model(tmp_path)


def test_a_neural_lm_without_its_tokenizer_is_refused(tmp_path):
    config = transformers.GPT2Config(n_embd=8, n_layer=1, n_head=1, vocab_size=10)
    transformers.GPT2LMHeadModel(config).save_pretrained(tmp_path)
    with pytest.raises(CtcasrError, match="has no tokenizer"):
        CausalLm(tmp_path)
