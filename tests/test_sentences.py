import pytest

from ctcasr import Transcript, Word


@pytest.mark.parametrize(
    "marked",
    [
        "Ask Mr. J. R. Lee.|He paid $3.50 at 5 p.m. today.|Did he?",
        "So did I.|Then we took vitamin D.|It helped.",
        '"Stop!" she said.|"No."|No. 5 came.',
        "one.|two?|three",
        "今日は。|元気？",
    ],
)
def test_where_sentences_end(marked):
    words = [Word(word, n, n + 1, 1.0) for n, word in enumerate(marked.replace("|", " ").split())]
    assert "|".join(segment.text for segment in Transcript("a", tuple(words), 99).segments) == marked
