"""The server on a loopback port, with OpenAI's own client."""

import http.client
import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import openai
import pytest
import uvicorn
from openai.types.audio import Transcription, TranscriptionVerbose

import ctcasr
from ctcasr.server.app import create_app
from ctcasr.server.options import ServerOptions
from ctcasr.server.protocol import prompt_hotwords

PATH = "/v1/audio/transcriptions"


@pytest.fixture
def serve(written_tones):
    """Start a server with some options, and return a client for it."""

    def begin(**options):
        listener = running.enter_context(socket.create_server(("127.0.0.1", 0)))
        app = create_app(ctcasr.Recognizer(written_tones, threads=2), ServerOptions(**options))
        server = uvicorn.Server(uvicorn.Config(app, log_level="error"))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        running.callback(thread.join)
        running.callback(setattr, server, "should_exit", True)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        direct = openai.DefaultHttpxClient(trust_env=False)
        return running.enter_context(
            openai.OpenAI(base_url=url, api_key="key", max_retries=0, http_client=direct)
        )

    with ExitStack() as running:
        yield begin


@pytest.fixture
def wav(written_tones, tmp_path):
    return lambda *items: written_tones.save(tmp_path / "a.wav", *items).read_bytes()


def ask(client, audio, **fields):
    return client.audio.transcriptions.create(file=("a.wav", audio), **{"model": "whisper-1"} | fields)


def connect(client):
    return http.client.HTTPConnection("127.0.0.1", client.base_url.port, timeout=60)


def form(audio):
    head = b'--x\r\nContent-Disposition: form-data; name="file"; filename="a.wav"\r\n\r\n'
    return {
        "body": head + audio + b"\r\n--x--\r\n",
        "headers": {"Content-Type": "multipart/form-data; boundary=x"},
    }


def test_every_response_format_gives_what_the_library_does(serve, wav, written_tones):
    client, audio = serve(), wav("we stop", 1.0, "you stop")
    expected = ctcasr.transcribe(audio, model=written_tones)
    assert Transcription.model_validate(ask(client, audio).to_dict()).text == "We stop. You stop."
    assert ask(client, audio, response_format="text", temperature=0.2) == "We stop. You stop.\n"
    for name in ("srt", "vtt"):
        assert ask(client, audio, response_format=name) == ctcasr.format_transcript(expected, name)
    answer = ask(client, audio, response_format="verbose_json", timestamp_granularities=["word", "segment"])
    verbose = TranscriptionVerbose.model_validate(answer.to_dict())
    assert verbose.duration == verbose.usage.seconds == expected.duration
    assert [(w.word, w.start, w.end) for w in verbose.words] == [
        (w.word, w.start, w.end) for w in expected.words
    ]
    assert [(s.text, s.end) for s in verbose.segments] == [(s.text, s.end) for s in expected.segments]
    assert [each.token for each in ask(client, audio, include=["logprobs"]).logprobs] == expected.text.split()


def test_streamed_parts_add_up_to_the_text(serve, wav, written_tones):
    audio = wav(written_tones.babble(250))
    *deltas, done = ask(serve(), audio, stream=True)
    assert {each.type for each in deltas} == {"transcript.text.delta"} and len(deltas) > 2
    assert done.type == "transcript.text.done"
    assert (
        "".join(each.delta for each in deltas)
        == done.text
        == ctcasr.transcribe(audio, model=written_tones).text
    )


def test_the_prompt_and_keywords_are_hotwords(serve, wav):
    client, audio = serve(), wav("an iphone for siobhan")
    assert ask(client, audio, prompt="iPhone, Zoe", keywords=["Siobhan"]).text == "An iPhone for Siobhan."
    assert ask(client, audio).text == "An iphone for siobhan."


def test_hotwords_of_a_prompt_in_prose():
    prompt = "Then I said that Siobhan owns an iPhone. Terms: GPT-3.5, New York, and DALL·E.\n1,000"
    assert prompt_hotwords(prompt) == ["Siobhan", "iPhone", "Terms", "GPT-3.5", "New York", "DALL·E"]


def test_only_the_served_model_and_openais_names_are_known(serve, wav, tmp_path):
    client = serve()
    assert [model.id for model in client.models.list()][:2] == ["WrittenTones", "whisper-1"]
    assert ask(client, wav("one"), model="gpt-4o-mini-transcribe-2025-12-15").text == "One."
    for name in ("granite", str(tmp_path)):
        with pytest.raises(openai.NotFoundError) as refusal:
            ask(client, wav("one"), model=name)
        assert (refusal.value.code, refusal.value.param) == ("model_not_found", "model")


def test_bad_uploads_are_refused_and_harm_no_other_request(serve, wav, written_tones):
    client = serve(max_megabytes=1, max_minutes=0.2)
    texts = [written_tones.babble(5, seed) for seed in range(8)]
    good = [(wav(text), {}, f"{text.capitalize()}.") for text in texts]
    bad = [
        (b"", {}, 400),
        (b"not audio" * 99, {}, 400),
        (good[0][0][:30], {}, 400),
        (wav(13.0), {}, 413),
        (wav(40.0), {}, 413),
        (good[0][0], {"response_format": "diarized_json"}, 400),
        (good[0][0], {"response_format": "srt", "stream": True}, 400),
        (good[0][0], {"prompt": "a" * 5000}, 400),
    ]

    def outcome(case):
        try:
            return ask(client, case[0], **case[1]).text
        except openai.APIStatusError as error:
            assert error.type == "invalid_request_error" and error.body["message"]
            return error.status_code

    cases = [case for pair in zip(good, bad, strict=True) for case in pair]
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(outcome, cases)) == [expected for _, _, expected in cases]


def test_an_upload_without_a_length_is_limited_too(serve):
    connection, request = connect(serve(max_megabytes=0.01)), form(bytes(20_000))
    connection.request("POST", PATH, iter([request["body"]]), request["headers"])
    assert connection.getresponse().status == 413


def test_a_key_is_needed_beyond_loopback_and_is_checked(serve, wav):
    for host in ("0.0.0.0", "::", "", "localhost.example"):
        with pytest.raises(ctcasr.CtcasrError, match="needs a key"):
            ServerOptions(host)
    assert ask(serve(api_key="key"), wav("one")).text == "One."
    with pytest.raises(openai.AuthenticationError):
        serve(api_key="other").models.list()


@pytest.mark.parametrize("header", [{"Host": "site.example"}, {"Origin": "https://site.example"}])
def test_without_a_key_a_web_page_is_refused(serve, header):
    with pytest.raises(openai.PermissionDeniedError):
        serve().models.list(extra_headers=header)


@pytest.fixture
def paused_model(written_tones):
    """Each chunk of more than ten seconds waits for a permit."""
    permits, hear, waiting = threading.Semaphore(0), written_tones.log_probs, threading.Event()

    def log_probs(samples):
        if len(samples) > 160_000:
            waiting.set()
            permits.acquire(timeout=20)
        return hear(samples)

    written_tones.log_probs = log_probs
    return permits, waiting


def test_a_full_server_refuses_and_a_client_that_leaves_stops_its_work(
    serve, wav, written_tones, paused_model
):
    (permits, waiting), client, short = paused_model, serve(max_requests=1), wav("one")
    connection = connect(client)
    connection.request("POST", PATH, **form(wav(written_tones.babble(1500))))
    waiting.wait()
    with pytest.raises(openai.RateLimitError):
        ask(client, short)
    connection.close()
    client.models.list()  # By its answer, the server has seen the other connection close.
    permits.release(99)
    while (answer := post(client, short)).status == 429:
        time.sleep(0.02)
    assert json.load(answer)["text"] == "One."
    assert sum(written_tones.lengths) < 200  # The recording has 450 s.


def post(client, audio):
    connection = connect(client)
    connection.request("POST", PATH, **form(audio))
    return connection.getresponse()


def test_a_short_request_does_not_wait_for_a_long_one(serve, wav, written_tones, paused_model):
    (permits, waiting), client = paused_model, serve()
    with ThreadPoolExecutor(2) as pool:
        long = pool.submit(ask, client, wav(written_tones.babble(2000)))
        waiting.wait()
        short = pool.submit(ask, client, wav("one"))
        while not short.done():
            permits.release()
            time.sleep(0.2)
        assert (short.result().text, long.done()) == ("One.", False)
        permits.release(99)
        assert len(long.result().text.split()) == 2000


def test_the_command_serves_on_loopback(start, wav):
    process = start("serve", "--port", "0")
    try:
        url = process.stderr.readline().decode().split()[-1]
        assert url.startswith("http://127.0.0.1:")
        direct = openai.DefaultHttpxClient(trust_env=False)
        assert ask(openai.OpenAI(base_url=url, api_key="any", http_client=direct), wav("one")).text == "one"
    finally:
        process.terminate()
        assert b"Traceback" not in process.communicate()[1]
