import io
import random
import sys
import types

import numpy as np
import pytest
import soundfile

from ctcasr import CtcasrError
from ctcasr.audio.live_input import SAMPLE_FORMATS, Layout, read_microphone, read_pipe

SAMPLES = np.random.default_rng(0).uniform(-0.5, 0.5, (500, 2)).astype(np.float32)


class Trickle(io.BytesIO):
    """A pipe that delivers its bytes in odd amounts."""

    def read1(self, size=-1):
        return super().read1(min(size, 37))


def encoded(samples=SAMPLES, **options):
    file = io.BytesIO()
    soundfile.write(file, samples, 8000, **options)
    return file.getvalue()


def read(data, **raw):
    rate, blocks = read_pipe(Trickle(data), Layout(**raw))
    return rate, np.concatenate(list(blocks) or [np.zeros((0, 1))])


@pytest.mark.parametrize("container", ["RAW", "WAV", "WAVEX", "RF64"])
@pytest.mark.parametrize("name", SAMPLE_FORMATS)
def test_every_sample_format(name, container):
    data = encoded(format=container, subtype=SAMPLE_FORMATS[name][0])
    rate, samples = read(
        data, **({"rate": 8000, "channels": 2, "sample_format": name} if container == "RAW" else {})
    )
    assert rate == 8000
    assert np.allclose(samples, SAMPLES, atol=0.02)


@pytest.mark.parametrize("declared", [0, 101, 0x7FFFF000, 0xFFFFFFFF])
def test_a_piped_header_has_no_length(declared):
    data = encoded(format="WAV")
    assert read(data[:40] + declared.to_bytes(4, "little") + data[44:])[1].shape == SAMPLES.shape


def test_a_chunk_after_the_samples_is_not_sound():
    assert read(encoded(format="WAV") + b"LIST\x08\0\0\0INFOabcd")[1].shape == SAMPLES.shape


def test_wav_files_in_a_row_are_all_heard():
    assert np.allclose(read(encoded(format="WAV") * 3)[1], np.tile(SAMPLES, (3, 1)), atol=1e-4)


def test_a_few_raw_samples():
    assert read(b"\0\x40\0\xc0")[1].tolist() == [[0.5], [-0.5]]


@pytest.mark.parametrize("container", ["FLAC", "OGG", "AIFF", "MP3"])
def test_other_containers_are_not_taken_for_samples(container):
    with pytest.raises(CtcasrError, match="ffmpeg"):
        read(encoded(format=container))


def test_damaged_headers_give_samples_or_a_message():
    rng, clean = random.Random(0), encoded(SAMPLES[:20], format="WAVEX")
    for _ in range(300):
        data = bytearray(clean[: rng.choice([len(clean), rng.randrange(1, 90)])])
        data[rng.randrange(min(len(data), 80))] = rng.choice([0, 255, rng.randrange(256)])
        try:
            assert read(bytes(data))[1].ndim == 2
        except CtcasrError as error:
            assert "stream" in str(error)


def test_the_microphone_delivers_the_devices_blocks(monkeypatch):
    class Device:
        samplerate = 44_100.0

        def __init__(self, callback, **options):
            self.callback = callback

        def __enter__(self):
            reused = np.empty((100, 2), np.float32)
            for block in SAMPLES.reshape(5, 100, 2):
                reused[:] = block
                self.callback(reused, 100, None, None)

        def __exit__(self, *error):
            pass

    monkeypatch.setitem(sys.modules, "sounddevice", types.SimpleNamespace(InputStream=Device))
    rate, blocks = read_microphone(None, 2)
    assert rate == 44_100
    assert np.array_equal(np.concatenate([next(blocks) for _ in range(5)]), SAMPLES)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "sounddevice", None)
    with pytest.raises(CtcasrError, match=r"\[mic\]"):
        read_microphone(None, 1)
