"""The server against `ctcasr transcribe` on the same files, and its memory and fairness under load.

python benchmarks/server.py CORPUS [--model NAME] [--every N] [--clients 16] [--requests 1000]

It needs the `test` extra, and Linux for the memory figures.
"""

import argparse
import http.client
import io
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import openai
import soundfile

import ctcasr
from ctcasr.audio.read import read_audio

RATE = 16_000


def as_wav(samples: np.ndarray) -> bytes:
    soundfile.write(file := io.BytesIO(), samples, RATE, format="WAV")
    return file.getvalue()


def megabytes(process: subprocess.Popen) -> int:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[0]) // 1024


def cpu_seconds(process: subprocess.Popen) -> float:
    return sum(map(int, Path(f"/proc/{process.pid}/stat").read_text().split()[13:15])) / 100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--model", default="blstm")
    parser.add_argument("--every", type=int, default=1, help="use every Nth clip")
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--requests", type=int, default=1000, help="of one second each, for the memory")
    options = parser.parse_args()
    paths = [part.audio for part in ctcasr.read_corpus(options.corpus)[:: options.every]]
    command = [sys.executable, "-m", "ctcasr"]

    began = time.perf_counter()
    lines = subprocess.check_output([*command, "transcribe", *paths, "--model", options.model], text=True)
    alone = time.perf_counter() - began
    expected = [line.partition(" ")[2] for line in lines.splitlines()]

    server = subprocess.Popen(
        [*command, "serve", "--model", options.model, "--port", "0"], stderr=subprocess.PIPE
    )
    try:
        url = next(line for line in server.stderr if b"http://" in line).decode().split()[-1]
        client = openai.OpenAI(
            base_url=url, api_key="none", http_client=openai.DefaultHttpxClient(trust_env=False)
        )

        def ask(audio: bytes) -> str:
            return client.audio.transcriptions.create(file=("audio", audio), model="whisper-1").text

        def timed(audio: bytes) -> float:
            began = time.perf_counter()
            ask(audio)
            return time.perf_counter() - began

        speech = np.concatenate([read_audio(path, RATE) for path in paths])
        short = as_wav(speech[: 5 * RATE])
        ask(short)
        with ThreadPoolExecutor(options.clients) as pool:
            began = time.perf_counter()
            texts = list(pool.map(ask, map(Path.read_bytes, paths)))
            served = time.perf_counter() - began
            print(
                f"{len(paths)} files: transcribe {alone:.1f} s, server {served:.1f} s ({alone / served:.0%})"
            )
            print(f"equal texts: {sum(map(str.__eq__, texts, expected))} of {len(paths)}", flush=True)
            seconds = cycle(as_wav(speech[at : at + RATE]) for at in range(0, len(speech) - RATE, RATE))
            for fifth in range(1, 6):
                list(pool.map(ask, islice(seconds, options.requests // 5)))
                print(f"after {fifth * options.requests // 5} more: {megabytes(server)} MB", flush=True)

        idle = timed(short)
        connection = http.client.HTTPConnection("127.0.0.1", client.base_url.port)
        head = b'--x\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'
        body = head + as_wav(np.resize(speech, 3600 * RATE)) + b"\r\n--x--\r\n"
        connection.request(
            "POST", "/v1/audio/transcriptions", body, {"Content-Type": "multipart/form-data; boundary=x"}
        )
        time.sleep(2)
        print(
            f"5 s of speech: {idle:.2f} s alone, {max(timed(short) for _ in range(3)):.2f} s beside an hour"
        )
        connection.close()
        left = cpu_seconds(server)
        time.sleep(8)
        print(f"CPU time in the 8 s after the hour's client left: {cpu_seconds(server) - left:.1f} s")
    finally:
        server.terminate()


if __name__ == "__main__":
    main()
