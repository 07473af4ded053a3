"""The requests, responses and errors of OpenAI's transcription API, as its `openai` package defines them."""

import json
import math
import re
import zlib
from dataclasses import dataclass
from statistics import fmean
from typing import Any, BinaryIO, Self

from fastapi.responses import JSONResponse, PlainTextResponse, Response
from starlette.datastructures import FormData, UploadFile

from ctcasr.core.types import Segment, Transcript, Word
from ctcasr.formats.writers import format_transcript

OPENAI_MODELS = ("whisper-1", "gpt-transcribe", "gpt-4o-transcribe", "gpt-4o-mini-transcribe")
"""These names, with or without a date after them, mean the served model."""
RESPONSE_FORMATS = ("json", "text", "srt", "verbose_json", "vtt")
LONGEST_PROMPT = 4000
"""The prompt and the keywords together may have this many characters."""
_LONGEST_PHRASE = 4
_PHRASE_BREAK = re.compile(r"[,;:.?!](?=\s|$)|,(?!\d)|[;\n，、。]")


class ApiError(Exception):
    """A refusal, with its HTTP status and the request's field that caused it."""

    def __init__(self, status: int, message: str, param: str | None = None, code: str | None = None) -> None:
        super().__init__(message)
        kind = "server_error" if status >= 500 else "invalid_request_error"
        self.status = status
        self.body = {"error": {"message": message, "type": kind, "param": param, "code": code}}

    def response(self) -> Response:
        headers = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}.get(self.status)
        return JSONResponse(self.body, self.status, headers)


@dataclass(frozen=True)
class TranscriptionRequest:
    file: BinaryIO
    model: str
    language: str | None
    prompt: str
    keywords: tuple[str, ...]
    response_format: str
    granularities: tuple[str, ...]
    logprobs: bool
    stream: bool

    @classmethod
    def from_form(cls, form: FormData) -> Self:
        """Check the fields. `temperature` and `chunking_strategy` mean nothing here, and are passed over."""

        def values(name: str, choices: tuple[str, ...] = ()) -> tuple[str, ...]:
            found = [str(value) for value in form.getlist(name) + form.getlist(f"{name}[]") if value]
            if choices and (wrong := [value for value in found if value.lower() not in choices]):
                raise ApiError(400, f"{name} cannot be {wrong[0]!r:.80}. Use {', '.join(choices)}.", name)
            return tuple(value.lower() if choices else value for value in found)

        def value(name: str, choices: tuple[str, ...] = ()) -> str:
            return next(iter(values(name, choices)), "")

        upload, languages = form.get("file"), values("languages")
        if not isinstance(upload, UploadFile):
            raise ApiError(400, "Send the audio as an uploaded file in the field 'file'.", "file")
        if values("known_speaker_names") or values("known_speaker_references"):
            raise ApiError(400, "This server does not tell speakers apart.", "known_speaker_names")
        request = cls(
            file=upload.file,
            model=value("model"),
            language=value("language") or (languages[0] if len(languages) == 1 else None),
            prompt=value("prompt"),
            keywords=values("keywords"),
            response_format=value("response_format", RESPONSE_FORMATS) or "json",
            granularities=values("timestamp_granularities", ("word", "segment")) or ("segment",),
            logprobs=bool(values("include", ("logprobs",))),
            stream=value("stream", ("true", "false", "1", "0")) in ("true", "1"),
        )
        if len(request.prompt) + sum(map(len, request.keywords)) > LONGEST_PROMPT:
            raise ApiError(400, f"The prompt and keywords may have {LONGEST_PROMPT} characters.", "prompt")
        if request.stream and request.response_format not in ("json", "text"):
            raise ApiError(400, "A stream needs the response_format json or text.", "stream")
        return request


def is_openai_model(name: str) -> bool:
    return re.sub(r"-\d{4}-\d\d-\d\d$", "", name) in OPENAI_MODELS


def prompt_hotwords(prompt: str) -> list[str]:
    """The short phrases of a prompt, such as a list of terms, and the names within its longer sentences."""
    hotwords = []
    for phrase in _PHRASE_BREAK.split(prompt):
        words = [word.strip("\"'“”()") for word in phrase.split()]
        if len(words) <= _LONGEST_PHRASE:
            hotwords.append(" ".join(words).removeprefix("and ").removeprefix("or "))
        else:
            # A sentence's first word has a capital whether or not it is a name.
            tails = [words[0][1:], *words[1:]]
            names = (word for word, tail in zip(words, tails, strict=True) if tail != tail.lower())
            hotwords += (name for name in names if name.partition("'")[0] != "I")
    return [hotword for hotword in dict.fromkeys(hotwords) if any(map(str.isalpha, hotword))]


def response(request: TranscriptionRequest, transcript: Transcript) -> Response:
    if request.response_format == "text":
        return PlainTextResponse(f"{transcript.text}\n")
    if request.response_format in ("srt", "vtt"):
        return PlainTextResponse(format_transcript(transcript, request.response_format))
    body = _text_fields(request, transcript) | {"usage": {"type": "duration", "seconds": transcript.duration}}
    if request.response_format == "verbose_json":
        body |= {"task": "transcribe", "language": transcript.language or "", "duration": transcript.duration}
        if "segment" in request.granularities:
            body["segments"] = [_segment(number, each) for number, each in enumerate(transcript.segments)]
        if "word" in request.granularities:
            body["words"] = [{"word": w.word, "start": w.start, "end": w.end} for w in transcript.words]
    return JSONResponse(body)


def delta_event(text: str) -> str:
    return event({"type": "transcript.text.delta", "delta": text})


def done_event(request: TranscriptionRequest, transcript: Transcript) -> str:
    return event({"type": "transcript.text.done"} | _text_fields(request, transcript))


def event(body: dict[str, Any]) -> str:
    """One server-sent event."""
    return f"data: {json.dumps(body)}\n\n"


def _text_fields(request: TranscriptionRequest, transcript: Transcript) -> dict[str, Any]:
    fields: dict[str, Any] = {"text": transcript.text}
    if request.logprobs:
        fields["logprobs"] = [
            {"token": word.word, "bytes": list(word.word.encode()), "logprob": _logprob(word)}
            for word in transcript.words
        ]
    return fields


def _segment(number: int, segment: Segment) -> dict[str, Any]:
    """The last four fields describe Whisper's decoder. Clients require them, so they hold neutral values."""
    text = segment.text.encode()
    return {
        "id": number,
        "start": segment.start,
        "end": segment.end,
        "text": segment.text,
        "avg_logprob": fmean(map(_logprob, segment.words)),
        "compression_ratio": len(text) / len(zlib.compress(text)),
        "no_speech_prob": 0.0,
        "seek": 0,
        "temperature": 0.0,
        "tokens": [],
    }


def _logprob(word: Word) -> float:
    return math.log(min(max(word.confidence, 1e-9), 1.0))
