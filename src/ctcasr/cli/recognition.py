"""The options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from ctcasr.core.errors import CtcasrError

if TYPE_CHECKING:
    from ctcasr.api.recognizer import RecognizerOptions

_MODELS = "blstm, blstm-fast, blstm-mel, granite, parakeet-v3, parakeet, wav2vec2, a hub id or a folder."
Model = Annotated[str, typer.Option(metavar="NAME", help=_MODELS)]
ModelByLanguage = Annotated[
    str | None, typer.Option(metavar="NAME", help=f"{_MODELS} Default: chosen by the language.")
]
Language = Annotated[
    str | None, typer.Option(metavar="CODE", help="The language, such as de. It picks a model that knows it.")
]
Plain = Annotated[bool, typer.Option("--plain", help="Write lower-case words without punctuation.")]
Device = Annotated[str | None, typer.Option(metavar="D", help="cpu or cuda. Default: cuda if there is one.")]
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
HotwordFiles = Annotated[
    list[Path] | None, typer.Option("--hotwords", metavar="FILE", help="The same, one a line. Repeatable.")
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

_CHANNEL_NAMES = {"left": 0, "right": 1, "a": 0, "b": 1}


def channel_number(name: str | None) -> int | None:
    if name is None:
        return None
    if name.isdecimal():
        return int(name)
    if name.lower() not in _CHANNEL_NAMES:
        raise CtcasrError(f"Unknown --channel {name!r}. Use left, right, or a number from 0.")
    return _CHANNEL_NAMES[name.lower()]


def recognizer_options(parsed: dict[str, Any]) -> RecognizerOptions:
    """The keywords for `Recognizer` among a command's options, without those that the user left out."""
    from ctcasr.api.recognizer import RecognizerOptions
    from ctcasr.formats.word_lists import read_hotwords

    given = {
        name: value
        for name in RecognizerOptions.__optional_keys__
        if (value := parsed.get(name)) not in (None, (), []) and value is not False
    }
    if given.get("lm", "").lower() == "none":
        given["lm"] = None
    for file in parsed.get("hotword_files") or ():
        given["hotwords"] = [
            *given.get("hotwords", ()),
            *read_hotwords(Path(file), parsed["encoding"]),
        ]
    return cast("RecognizerOptions", given)
