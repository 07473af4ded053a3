import pytest

from ctcasr.core.alphabet import Alphabet


@pytest.mark.parametrize(
    ("tokens", "text", "pieces"),
    [
        (["<pad>", "|", *"ABÉ'"], " bé’\u0301? e\u0301b ", "B,É,', ,É,B"),
        (["<unk>", "bc", "▁a", "▁ab", "▁", *"abc"], "abc ab c", " a,bc, ab, ,c"),  # byte pairs
        (["<unk>", "bc", "▁abb", "▁a", "▁", *"abc"], "abbc", " abb,c"),
        (["<unk>", "▁h", "▁ha", "af", "▁", *"afhH", "▁H", "▁Ha"], "Haf", " Ha,f"),
        (["[PAD]", "a", "##b", "ab"], "abb a", " ab,b, a"),
    ],
)
def test_spelling(tokens, text, pieces):
    alphabet = Alphabet.from_tokens(tokens)
    assert [alphabet.labels[label] for label in alphabet.encode(text)] == pieces.split(",")


TEXTS = ["Zoë paid $12, 3.5 % more.", "今日は「晴れ」です 😀", "a | b <c"]


@pytest.mark.parametrize("byte_level", [False, True])
def test_bytes_spell_any_text_as_the_tokenizer_does(byte_level):
    tokenizers = pytest.importorskip("tokenizers")
    if byte_level:
        tokenizer = tokenizers.ByteLevelBPETokenizer(add_prefix_space=True)
        tokenizer.train_from_iterator(["Paid more 今日 晴"] * 2, 275, special_tokens=["<pad>"])
    else:
        pieces = ["<pad>", "<|nospeech|>", *(f"<0x{byte:02X}>" for byte in range(256)), "▁p", *"▁pZa今"]
        model = tokenizers.models.BPE(
            {p: at for at, p in enumerate(pieces)}, [("▁", "p")], byte_fallback=True
        )
        tokenizer = tokenizers.Tokenizer(model)
        tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    vocabulary = tokenizer.get_vocab()
    alphabet = Alphabet.from_tokens(sorted(vocabulary, key=vocabulary.get))
    for text in TEXTS:
        labels = tokenizer.encode(text).ids
        assert (alphabet.decode(labels), alphabet.missing(text)) == (text, set())
        assert alphabet.decode(alphabet.encode(text)) == text
        assert byte_level or alphabet.encode(text) == labels


def test_phonemes_are_written_apart():
    alphabet = Alphabet.from_tokens(["<pad>", "|", "h", "aɪ"], phonemes=True)
    assert (alphabet.decode([2, 3, 1, 2]), alphabet.encode("h aɪ")) == ("h aɪ h", [2, 3])
