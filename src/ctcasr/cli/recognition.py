"""The options that `transcribe`, `stream` and `align` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ctcasr.core.errors import CtcasrError

if TYPE_CHECKING:
    from ctcasr.api.recognizer import Recognizer

Model = Annotated[
    str, typer.Option(metavar="NAME", help="blstm, blstm-mel, wav2vec2, parakeet, a hub id or a folder.")
]
Lm = Annotated[
    str | None, typer.Option(metavar="FILE", help="An ARPA file, a folder from `lm train`, or 'none'.")
]
Lexicon = Annotated[Path | None, typer.Option(metavar="FILE", help="Write only the words in this list.")]
Greedy = Annotated[bool, typer.Option("--greedy", help="Take each frame's best label, with no search.")]
Beam = Annotated[int | None, typer.Option(metavar="N", help="Prefixes kept at each frame.")]
LmWeight = Annotated[float | None, typer.Option(metavar="G", help="Weight of the language model.")]
WordBonus = Annotated[float | None, typer.Option(metavar="B", help="Score added for each word.")]
CtcWeight = Annotated[
    float | None,
    typer.Option(metavar="W", help="For a model with a second head: 1 is CTC alone, and 0 that head alone."),
]
Hotwords = Annotated[
    list[str] | None, typer.Option("--hotword", metavar="TEXT", help="Favour a name or phrase. Repeatable.")
]
HotwordWeight = Annotated[float | None, typer.Option(metavar="W", help="How much to favour hotwords.")]
Channel = Annotated[
    str | None, typer.Option(metavar="C", help="left, right, or a number from 0. Default: all, mixed.")
]
RunCommands = Annotated[
    bool,
    typer.Option("--run-commands", help="Let a shell run the piped commands of a wav.scp that you trust."),
]
Threads = Annotated[int | None, typer.Option(metavar="N", help="Cores to use. Default: all.")]
Encoding = Annotated[str, typer.Option(metavar="NAME", help="The encoding of the text files that are read.")]

_RECOGNIZER_OPTIONS = (
    *("model", "lm", "lexicon", "decoder", "threads", "encoding", "greedy", "beam"),
    *("lm_weight", "word_bonus", "length_norm", "look_ahead", "hotwords", "hotword_weight", "ctc_weight"),
)
_CHANNEL_NAMES = {"left": 0, "right": 1, "a": 0, "b": 1}


def channel_number(name: str | None) -> int | None:
    if name is None:
        return None
    if name.isdecimal():
        return int(name)
    if name.lower() not in _CHANNEL_NAMES:
        raise CtcasrError(f"Unknown --channel {name!r}. Use left, right, or a number from 0.")
    return _CHANNEL_NAMES[name.lower()]


def load_recognizer(options: dict[str, Any]) -> Recognizer:
    """From a command's options. One that the user left out takes the model's own value."""
    from ctcasr.api.recognizer import Recognizer

    given = {
        name: value
        for name in _RECOGNIZER_OPTIONS
        if (value := options.get(name)) not in (None, (), []) and value is not False
    }
    if given.get("lm", "").lower() == "none":
        given["lm"] = None
    return Recognizer(**given)
