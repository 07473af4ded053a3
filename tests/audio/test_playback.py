"""What a player would play, at the times that it would show."""

from fractions import Fraction

import av
import numpy as np
import pytest
import soundfile
from av.stream import Disposition

from ctcasr.audio.read import array_blocks, probe, read_audio, to_model_input

RATE = 16_000


def syllables(seconds, pitch=300, rate=RATE):
    """A gliding tone that swells and fades four times a second, like speech."""
    t = np.arange(round(seconds * rate)) / rate
    return (0.4 * np.sin(2 * np.pi * (pitch * t + 40 * t**2)) * np.sin(4 * np.pi * t) ** 2).astype(np.float32)


def likeness(a, b):
    size = min(len(a), len(b))
    return np.corrcoef(a[:size], b[:size])[0, 1]


def add_track(container, codec, layout="mono", rate=RATE):
    return container.add_stream(codec, rate=rate, layout=layout)


def packets(track, samples, start=0.0):
    """Encode frames by channels, or mono samples."""
    frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), format="flt", layout=track.cctx.layout)
    frame.sample_rate, frame.pts, frame.time_base = (
        track.cctx.rate,
        round(start * track.cctx.rate),
        Fraction(1, track.cctx.rate),
    )
    return track.encode(frame) + track.encode(None)


def restamped(path, codec, move, seconds=4, rate=RATE):
    """A file of `syllables` in which the packet of time `t` is stamped `move(t)`."""
    with av.open(path, "w") as container:
        for packet in packets(add_track(container, codec, rate=rate), syllables(seconds, rate=rate)):
            packet.pts = packet.dts = round(move(packet.pts / rate) * rate)
            container.mux(packet)
    return path


def sounding(samples):
    """The start and end of each stretch of sound, in seconds."""
    loud = np.flatnonzero(np.abs(samples) > 0.02) / RATE
    breaks = np.flatnonzero(np.diff(loud) > 0.5)
    return np.stack([loud[np.r_[0, breaks + 1]], loud[np.r_[breaks, -1]]], axis=1).ravel()


@pytest.mark.parametrize(
    "suffix, codec", [("mkv", "flac"), ("webm", "libopus"), ("m4a", "aac"), ("ts", "mp2"), ("flv", "aac")]
)
def test_a_gap_in_the_timestamps_is_silence(tmp_path, suffix, codec):
    path = restamped(tmp_path / f"a.{suffix}", codec, lambda t: t + 20 * (t >= 2), rate=48_000)
    assert sounding(read_audio(path, RATE)) == pytest.approx([0, 2, 22, 24], abs=0.1)
    assert sounding(read_audio(path, RATE, start=15, end=23)) == pytest.approx([7, 8], abs=0.1)
    assert sounding(read_audio(path, RATE, start=23)) == pytest.approx([0, 1], abs=0.1)


def test_uneven_timestamps_change_nothing(tmp_path):
    path = restamped(tmp_path / "a.mkv", "aac", lambda t: np.ceil(t * 4) / 4)
    assert np.array_equal(read_audio(path, RATE), read_audio(restamped(path, "aac", lambda t: t), RATE))


@pytest.mark.parametrize("pace", [0.99, 1.01])
def test_a_drifting_clock_is_followed(tmp_path, pace):
    path = restamped(tmp_path / "a.mkv", "mp2", lambda t: t * pace, seconds=40, rate=32_000)
    assert len(read_audio(path, RATE)) / RATE == pytest.approx(40 * pace, abs=0.15)


@pytest.mark.parametrize("second_start", [0, 20_000])
def test_broadcasts_with_unrelated_clocks_are_played_one_after_the_other(tmp_path, second_start):
    first = restamped(tmp_path / "a.ts", "mp2", lambda t: t + 100).read_bytes()
    second = restamped(tmp_path / "a.ts", "mp2", lambda t: t + second_start).read_bytes()
    assert len(read_audio(first + second, RATE)) / RATE == pytest.approx(8, abs=0.2)


@pytest.mark.parametrize("suffix, picture", [("ts", "mpeg2video"), ("mpg", "mpeg2video"), ("mkv", "mpeg4")])
def test_sound_that_starts_long_after_the_picture(tmp_path, suffix, picture):
    with av.open(path := tmp_path / f"a.{suffix}", "w") as container:
        video = container.add_stream(picture, rate=25, width=16, height=16)
        track = add_track(container, "mp2", rate=48_000)
        black = np.zeros((16, 16, 3), np.uint8)
        for _ in range(25 * 22):
            container.mux(video.encode(av.VideoFrame.from_ndarray(black, format="rgb24")))
        container.mux(video.encode(None) + packets(track, syllables(2, rate=48_000), start=20))
    assert probe(path)[0] == 1
    assert sounding(read_audio(path, RATE)) == pytest.approx([20, 22], abs=0.1)


@pytest.mark.parametrize(
    "dispositions, played",
    [([0, 0], 0), ([0, Disposition.default], 1), ([Disposition.comment, Disposition.visual_impaired, 0], 2)],
)
def test_the_track_that_a_player_picks(tmp_path, dispositions, played):
    with av.open(path := tmp_path / "a.mkv", "w") as container:
        tracks = [add_track(container, "flac") for _ in dispositions]
        for track, disposition in zip(tracks, dispositions, strict=True):
            track.disposition = Disposition(disposition)
        for number, track in enumerate(tracks, 1):
            container.mux(packets(track, syllables(1, 300 * number)))
    assert likeness(read_audio(path, RATE), syllables(1, 300 * (played + 1))) > 0.99


@pytest.mark.parametrize("subtype", ["GSM610", "G721_32", "IMA_ADPCM", "MS_ADPCM"])
def test_segments_of_telephone_codecs(tmp_path, subtype):
    soundfile.write(path := tmp_path / "a.wav", syllables(3, rate=8000), 8000, subtype)
    assert np.array_equal(read_audio(path, 8000, start=1, end=2), read_audio(path, 8000)[8000:16_000])


def test_ogg_vorbis_is_the_same_whole_and_in_segments(tmp_path):
    soundfile.write(path := tmp_path / "a.ogg", syllables(4), RATE)
    whole = read_audio(path, RATE)
    assert np.allclose(whole[: 4 * RATE], soundfile.read(path)[0], atol=1e-4)
    assert np.allclose(read_audio(path, RATE, start=2, end=3), whole[2 * RATE : 3 * RATE], atol=1e-4)


def noise(seconds, channels):
    return np.random.default_rng(0).normal(0, 0.17, (seconds * RATE, channels)).astype(np.float32)


def voices(seconds, channels):
    return np.stack([np.roll(syllables(seconds, 500 + 170 * n), 700 * n) for n in range(channels)], axis=1)


@pytest.mark.parametrize("others", [noise, voices])
@pytest.mark.parametrize(
    "suffix, codec, layout",
    [
        ("mkv", "flac", "5.1"),
        ("wav", "pcm_s16le", "3.0"),
        ("flac", "flac", "7.1"),
        ("opus", "libopus", "5.1"),
        ("caf", "pcm_s16le", "5.0"),
    ],
)
def test_dialogue_in_the_centre_is_heard_over_the_other_channels(tmp_path, suffix, codec, layout, others):
    samples = others(3, av.AudioLayout(layout).nb_channels)
    samples[:, 2] = syllables(3)
    with av.open(path := tmp_path / f"a.{suffix}", "w") as container:
        container.mux(packets(add_track(container, codec, layout), samples))
    assert likeness(read_audio(path, RATE), syllables(3)) > 0.98
    assert likeness(read_audio(path, RATE, start=1.5), syllables(3)[24_000:]) > 0.98


@pytest.mark.parametrize("channel", range(6))
def test_speech_in_any_channel_is_heard_over_steady_noise(channel):
    samples = noise(3, 6)
    samples[:, channel] = syllables(3)
    [mono] = to_model_input(array_blocks(samples), RATE, RATE, name="")
    assert likeness(mono, syllables(3)) > 0.99


def test_speakers_who_take_turns_on_six_microphones_are_equally_loud(tmp_path):
    turns = np.kron(np.eye(6), syllables(2)[:, None]) + noise(12, 6) / 1000
    soundfile.write(path := tmp_path / "a.flac", turns, RATE)
    assert np.allclose(read_audio(path, RATE), np.tile(syllables(2), 6) / 6, atol=0.001)
