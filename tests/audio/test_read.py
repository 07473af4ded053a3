import csv
import os
import random
import tempfile
import threading
from fractions import Fraction

import av
import numpy as np
import pytest
import soundfile

from ctcasr import CtcasrError
from ctcasr.audio.containers import open_recording
from ctcasr.audio.read import array_blocks, probe, read_audio, read_blocks, read_channels
from ctcasr.core.outputs import check_output, guarding_inputs


def sweep(rate, seconds=3.0):
    """A rising tone, in which no two moments are alike."""
    t = np.arange(round(rate * seconds)) / rate
    return (0.5 * np.sin(2 * np.pi * (200 * t + 400 * t**2 / seconds))).astype(np.float32)


def likeness(a, b):
    size = min(len(a), len(b))
    return np.corrcoef(a[:size], b[:size])[0, 1]


def encode(path, codec, rate=48_000, seconds=3.0, video=False, delay=0.0):
    with av.open(str(path), "w") as container:
        picture = container.add_stream("mpeg4", rate=1, width=16, height=16) if video else None
        stream = container.add_stream(codec, rate=rate, layout="mono")
        if picture:
            black = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8), format="rgb24")
            container.mux(picture.encode(black) + picture.encode(None))
        frame = av.AudioFrame.from_ndarray(sweep(rate, seconds)[None], format="flt", layout="mono")
        frame.sample_rate, frame.pts, frame.time_base = rate, round(delay * rate), Fraction(1, rate)
        container.mux(stream.encode(frame) + stream.encode(None))
    return path


def wav(path, samples, rate=16_000, subtype="PCM_16"):
    soundfile.write(path, samples, rate, subtype)
    return path


CODECS = {"mp3": "libmp3lame", "m4a": "aac", "opus": "libopus", "webm": "libopus", "flac": "flac"}


@pytest.mark.parametrize("rate", [8000, 22_050, 44_100, 192_000])
@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_24", "FLOAT", "ULAW"])
def test_any_rate_and_sample_format_gives_the_same_sound_at_the_same_time(tmp_path, rate, subtype):
    samples = read_audio(wav(tmp_path / "a.wav", sweep(rate), rate, subtype), 16_000)
    assert (len(samples), samples.dtype) == (48_000, np.float32)
    assert np.abs(samples - sweep(16_000))[100:-100].max() < 0.03


@pytest.mark.parametrize("suffix", CODECS)
def test_compressed_formats_decode_in_full_and_seek_exactly(tmp_path, suffix):
    path = encode(tmp_path / f"a.{suffix}", CODECS[suffix], seconds=6)
    whole = read_audio(path, 16_000)
    assert 0 <= len(whole) - 96_000 < 800
    assert likeness(whole, sweep(16_000, 6)) > 0.99
    part = read_audio(path, 16_000, start=3.5, end=5)
    assert len(part) == 24_000
    slack = range(-16, 17) if suffix == "webm" else [0]  # its clock counts milliseconds
    assert max(likeness(part, whole[56_000 + shift :]) for shift in slack) > 0.99


def test_a_video_keeps_the_wait_before_its_sound(tmp_path):
    samples = read_audio(encode(tmp_path / "a.mkv", "flac", video=True, delay=0.5), 16_000)
    assert not samples[:7000].any()
    assert likeness(samples[8000:], sweep(16_000)) > 0.99


@pytest.mark.parametrize("suffix", ["mp3", "opus"])
def test_files_joined_end_to_end_are_read_past_the_declared_length(tmp_path, suffix):
    parts = [encode(tmp_path / f"{n}.{suffix}", CODECS[suffix]).read_bytes() for n in "ab"]
    (tmp_path / f"both.{suffix}").write_bytes(b"".join(parts))
    assert len(read_audio(tmp_path / f"both.{suffix}", 16_000)) == pytest.approx(96_000, abs=2500)


def test_the_content_counts_and_not_the_extension(tmp_path):
    path = encode(tmp_path / "a.mp3", "libmp3lame").rename(tmp_path / "ä b.wav")
    assert likeness(read_audio(path, 16_000), sweep(16_000)) > 0.99


@pytest.mark.parametrize("declared", [0, 2000, 0x7FFFFFFF, 0xFFFFFFFF])
def test_a_wav_header_with_the_wrong_length_loses_nothing(tmp_path, declared):
    path = wav(tmp_path / "a.wav", sweep(16_000))
    data = bytearray(path.read_bytes())
    data[4:8] = min(declared + 36, 0xFFFFFFFF).to_bytes(4, "little")
    data[40:44] = declared.to_bytes(4, "little")
    path.write_bytes(data)
    assert np.allclose(read_audio(path, 16_000), sweep(16_000), atol=1e-4)


def test_an_rf64_header_from_a_pipe_loses_nothing(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", sweep(16_000), 16_000, format="RF64")
    data = path.read_bytes()
    path.write_bytes(data[:20] + bytes(24) + data[44:])
    assert np.allclose(read_audio(path, 16_000), sweep(16_000), atol=1e-4)


def test_a_chunk_after_the_samples_is_not_sound(tmp_path):
    path = wav(tmp_path / "a.wav", sweep(16_000))
    path.write_bytes(path.read_bytes() + b"LIST" + (9000).to_bytes(4, "little") + b"x" * 9000)
    assert len(read_audio(path, 16_000)) == 48_000


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_read_like_a_file(tmp_path):
    data = wav(tmp_path / "a.wav", sweep(16_000)).read_bytes()
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[data], daemon=True).start()
    assert np.allclose(read_audio(pipe, 16_000), sweep(16_000), atol=1e-4)


def test_every_channel_is_used_and_loud_ones_do_not_overflow(tmp_path):
    tone = sweep(16_000) * 1.85
    right = wav(tmp_path / "right.wav", np.stack([0 * tone, tone], axis=1))
    assert np.allclose(read_audio(right, 16_000), tone / 2, atol=1e-4)
    assert not read_audio(right, 16_000, channel=0).any()
    both = wav(tmp_path / "both.wav", np.stack([tone, tone], axis=1))
    assert np.allclose(read_audio(both, 16_000), tone, atol=1e-4)
    with pytest.raises(CtcasrError, match="2 channel"):
        read_audio(both, 16_000, channel=2)


def test_channels_that_cancel_give_one_of_them_and_a_warning(tmp_path, warnings):
    tone = sweep(16_000, 10)
    path = wav(tmp_path / "a.wav", np.stack([tone, -tone], axis=1))
    assert np.allclose(read_audio(path, 16_000), tone, atol=1e-4)
    assert ["cancel" in message for message in warnings] == [True]


@pytest.mark.parametrize("length", [0, 1, 5])
def test_tiny_recordings_are_read(tmp_path, length):
    assert len(read_audio(wav(tmp_path / "a.wav", np.zeros(length)), 16_000)) == length


def test_blocks_are_bounded(tmp_path):
    sizes = [len(block) for block in read_blocks(wav(tmp_path / "a.wav", np.zeros(2_000_000)), 16_000)]
    assert sum(sizes) == 2_000_000 and max(sizes) < 200_000


def test_faults_name_the_file_and_the_cause(tmp_path):
    (tmp_path / "empty.wav").touch()
    (tmp_path / "page.wav").write_text("<html>Not found</html>")
    wav(tmp_path / "nan.wav", np.full(100, np.nan), subtype="FLOAT")
    wav(tmp_path / "slow.wav", np.zeros(100), rate=1)
    causes = {"empty": "is empty", "page": "not audio", "nan": "NaN", "slow": "1 Hz", "missing": "No such"}
    for name, cause in causes.items():
        with pytest.raises(CtcasrError, match=rf"{name}\.wav.*{cause}"):
            read_audio(tmp_path / f"{name}.wav", 16_000)
    with pytest.raises(CtcasrError, match="ends at 3.00 s"):
        read_audio(wav(tmp_path / "a.wav", sweep(16_000)), 16_000, start=4)


def test_a_playlist_opens_no_other_file(tmp_path, monkeypatch):
    wav(tmp_path / "a.wav", sweep(16_000))
    (tmp_path / "list.wav").write_text("ffconcat version 1.0\nfile a.wav\n")
    monkeypatch.chdir(tmp_path)
    for audio in (tmp_path / "list.wav", (tmp_path / "list.wav").read_bytes()):
        with pytest.raises(CtcasrError):
            read_audio(audio, 16_000)


@pytest.mark.parametrize("suffix", [*CODECS, "wav"])
def test_bytes_and_open_files_are_read_like_paths(tmp_path, suffix):
    path = encode(tmp_path / f"a.{suffix}", CODECS.get(suffix, "pcm_s16le"), seconds=0.5)
    with path.open("rb") as opened, tempfile.SpooledTemporaryFile(100) as upload:
        upload.write(path.read_bytes())
        for audio in (path.read_bytes(), opened, upload):
            assert probe(audio) == probe(path)
            assert np.array_equal(read_audio(audio, 16_000), read_audio(path, 16_000))


def test_wrong_kinds_of_input_are_named(tmp_path):
    with wav(tmp_path / "a.wav", sweep(16_000)).open() as text:
        for audio, cause in ((text, "'rb'"), (b"", "is empty"), (b"<html>" * 9, "not audio"), (5, "not int")):
            with pytest.raises(CtcasrError, match=cause):
                read_audio(audio, 16_000)
    with pytest.raises(CtcasrError, match="^upload.wav is empty"):
        read_audio(b"", 16_000, name="upload.wav")


@guarding_inputs()
def test_a_recording_that_was_read_cannot_be_an_output(tmp_path):
    probe(wav(tmp_path / "a.wav", sweep(16_000)))
    with pytest.raises(CtcasrError, match="one of the inputs"):
        check_output(tmp_path / "a.wav", overwrite=True)


@pytest.mark.parametrize("rate", [8000, 16_000])
@pytest.mark.parametrize("count", [1, 3])
def test_all_channels_at_once_equal_each_by_itself(tmp_path, rate, count):
    path = wav(tmp_path / "a.wav", np.outer(sweep(rate, 20), [1, -0.5, 0.2][:count]), rate)
    channels = np.concatenate(list(read_channels(path, 16_000, start=1, end=19))).T
    expected = [read_audio(path, 16_000, start=1, end=19, channel=channel) for channel in range(count)]
    assert np.allclose(channels, expected, atol=1e-6)


@pytest.mark.parametrize("suffix", [*CODECS, "wav"])
def test_damaged_files_give_samples_or_a_message(tmp_path, suffix):
    path = encode(tmp_path / f"a.{suffix}", CODECS.get(suffix, "pcm_s16le"), seconds=0.3)
    clean, rng = path.read_bytes(), random.Random(suffix)
    for _ in range(40):
        data = bytearray(clean[: rng.choice([len(clean), rng.randrange(1, len(clean))])])
        for _ in range(rng.randrange(4)):
            data[rng.randrange(min(len(data), rng.choice([60, 10**6])))] = rng.randrange(256)
        path.write_bytes(data)
        try:
            assert np.isfinite(read_audio(path, 16_000)).all()
        except CtcasrError as error:
            assert path.name in str(error)


@pytest.mark.parametrize("dtype, scale, centre", [("int16", 2**15, 0), ("uint8", 2**7, 128), ("f8", 1, 0)])
def test_arrays_of_any_type_and_orientation(dtype, scale, centre):
    tone = sweep(16_000)
    stereo = (np.stack([tone, tone]) * scale + centre).astype(dtype)
    for samples in (stereo, stereo.T, stereo[0]):
        assert np.allclose(np.concatenate(list(array_blocks(samples)))[:, -1], tone, atol=0.01)


@pytest.mark.parametrize("folder", ["scipy-wav", "soundfile-wav"])
def test_public_wav_files(shared_data, folder):
    folder = shared_data / "public" / folder
    for row in csv.DictReader((folder / "expected.tsv").read_text().splitlines(), delimiter="\t"):
        if any(f"-{bits}bit" in row["file"] for bits in (36, 45, 53)):
            with pytest.raises(CtcasrError, match="sample size"):
                read_audio(folder / row["file"], 16_000)
            continue
        with open_recording(folder / row["file"]) as recording:
            samples = np.concatenate(list(recording.blocks))
        assert (recording.rate, *samples.shape) == tuple(int(row[k]) for k in ("rate", "frames", "channels"))
        assert np.sqrt(np.mean(samples**2)) == pytest.approx(float(row["rms"]), abs=1e-5), row["file"]
