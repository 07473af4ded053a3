"""Decoding with FFmpeg, from the `av` wheel: the track that a player would play, on the player's clock."""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, groupby, islice
from typing import BinaryIO

import av
import numpy as np
from av.container import InputContainer
from av.format import Flags
from av.stream import Discard, Disposition

from ctcasr.audio.recording import Recording, block_frames, damaged
from ctcasr.core.errors import CtcasrError, log

_NO_OTHER_FILES = {"protocol_whitelist": "none"}
"""With no protocol allowed, a playlist cannot make FFmpeg open other files or the network."""
_HEADER_ONLY = {"probesize": "32", "max_probe_packets": "1"}
_LONG_PROBE = {"analyzeduration": str(3600 * 10**6), "probesize": str(1 << 28)}
_SIDE_TRACK = Disposition.comment | Disposition.visual_impaired | Disposition.descriptions
_EXACT_SEEKERS = ("mp3", "mov,mp4,m4a,3gp,3g2,mj2", "matroska,webm")
_PRE_ROLL = 1.0
"""The seconds that a lossy decoder is given to settle after a seek."""


@contextmanager
def open_recording(file: BinaryIO, name: str, start: float, *, ignore_length: bool) -> Iterator[Recording]:
    """Open a seekable file. `ignore_length` reads a WAV file past the length in its header."""
    options = {"ignore_length": "1"} if ignore_length else {}
    try:
        container = _open(file, options)
        if not container.streams.audio:  # Some containers reveal a track only at its first packet.
            container.close()
            container = _open(file, options | _LONG_PROBE)
    except av.FFmpegError, OSError:
        raise CtcasrError(
            f"{name} is not audio in a known format. Use WAV, FLAC, MP3, Ogg, m4a or a video file."
        ) from None
    with container:
        yield _recording(container, name, start)


def read_loudspeakers(file: BinaryIO) -> tuple[str, ...]:
    """The `Recording.loudspeakers` of a file that another library decodes. The file keeps its position."""
    position = file.tell()
    try:
        with _open(file, _HEADER_ONLY) as container:
            return _loudspeakers(container.streams.audio[0].cctx.layout)
    except av.FFmpegError, OSError, IndexError, AttributeError:
        return ()
    finally:
        file.seek(position)


def _open(file: BinaryIO, options: dict[str, str]) -> InputContainer:
    file.seek(0)
    return av.open(file, "r", options=_NO_OTHER_FILES | options)


def _loudspeakers(layout: av.AudioLayout) -> tuple[str, ...]:
    names = tuple(channel.name for channel in layout.channels)
    return names if len(set(names)) > 2 else ()


def _recording(container: InputContainer, name: str, start: float) -> Recording:
    track = _choose_track(container, name)
    duration = container.duration / av.time_base if container.duration else None
    frames = _decode(container, track, name)
    # The first frame gives the format. A header may lack it, as when a broadcast's sound starts late.
    if (first := next(frames, None)) is None:
        if not track.cctx.rate or not track.cctx.channels:
            raise CtcasrError(f"{name} has an audio track with no sound in it.")
        return Recording(track.cctx.rate, track.cctx.channels, duration, iter(()))
    clock = _Clock(container, track, first)
    frames = chain([first], frames)
    if start - clock.delay > _PRE_ROLL and container.format.name in _EXACT_SEEKERS:
        try:
            container.seek(int((clock.origin + start - _PRE_ROLL) / track.time_base), stream=track)
        except av.FFmpegError as error:
            raise damaged(name, error.strerror) from None
        frames = _decode(container, track, name)
        found = list(islice(frames, 1))
        stamp = found[0].time if found else None
        clock.restart_at(min(duration or 0.0 if stamp is None else stamp - clock.origin, start))
        frames = chain(found, frames)
    rate, layout = first.sample_rate, first.layout
    blocks = clock.with_gaps(_float_blocks(clock.follow(frames, name), layout, rate), layout.nb_channels)
    if not start:
        blocks = _noting_other_tracks(blocks, container, track, name)
    position = round(clock.start * rate)
    return Recording(rate, layout.nb_channels, duration, blocks, position, _loudspeakers(layout))


def _choose_track(container: InputContainer, name: str) -> av.AudioStream:
    """The default track, or else the first that is no commentary or audio description."""
    if not container.streams.audio:
        raise CtcasrError(f"{name} has no audio track.")
    tracks = [track for track in container.streams.audio if track.cctx is not None]
    if not tracks:
        raise CtcasrError(f"{name} has a codec or sample size that cannot be read. Convert it to 16-bit WAV.")
    chosen = max(
        tracks,
        key=lambda track: (
            Disposition.default in track.disposition,
            not track.disposition & _SIDE_TRACK,
            track.cctx.rate > 0,
        ),
    )
    for stream in container.streams:
        if stream.index != chosen.index:
            stream.discard = Discard.all
    return chosen


def _noting_other_tracks(
    blocks: Iterator[np.ndarray], container: InputContainer, track: av.AudioStream, name: str
) -> Iterator[np.ndarray]:
    """The note waits for the first block, so that a look at the header alone prints nothing."""
    indices = [other.index for other in container.streams.audio]
    if len(indices) > 1:
        number = indices.index(track.index) + 1
        log.info("%s has %d audio tracks. Track %d is used, as a player would.", name, len(indices), number)
    yield from blocks


def _decode(container: InputContainer, track: av.AudioStream, name: str) -> Iterator[av.AudioFrame]:
    """Decode past damaged packets, as players do."""
    good = bad = 0
    try:
        for packet in container.demux(track):
            try:
                frames = packet.decode()
            except av.FFmpegError:
                bad += 1
                continue
            good += len(frames)
            yield from frames
    except av.FFmpegError as error:
        raise damaged(name, error.strerror) from None
    if bad and not good:
        raise damaged(name, "no packet decodes")
    if bad:
        log.warning("%s: skipped %d damaged audio packet(s).", name, bad)


class _Clock:
    """Keeps the decoded samples at the times that their packets are stamped with. Times are in seconds."""

    _TOLERANCE = 0.1
    """Live recorders stamp packets unevenly, so a smaller difference is ignored."""
    _LOOK_AHEAD = 32
    """A jump counts only if this many frames agree, so that one damaged timestamp moves nothing."""
    _RESET = 1.0
    """A step back by more than this is a new clock, as in joined files, and the sound just goes on."""
    _LONGEST_DROP, _DROP_INTERVAL = 0.05, 1.0
    """Sound that runs slowly ahead of the timestamps loses one short frame at a time."""

    def __init__(self, container: InputContainer, track: av.AudioStream, first: av.AudioFrame) -> None:
        self._rate = first.sample_rate
        # A broadcast's clock may jump anywhere at a splice. Elsewhere a long gap is a paused recording.
        self._longest_gap = 3600.0 if container.format.flags & Flags.ts_discont.value else 24 * 3600.0
        begins = first.time or 0.0
        delay = begins - min(_start_times(container, track), default=begins)
        self.delay = delay if 0 < delay < self._longest_gap else 0.0
        """How long the picture plays before the sound starts."""
        self.origin = begins - self.delay
        """The timestamp that a player shows as 0:00."""
        known = container.duration and container.duration_estimation_method != "bitrate"
        self._latest = self.origin + (container.duration or 0) / av.time_base if known else math.inf
        self.start = 0.0
        self._gaps = deque([(0, round(self.delay * self._rate))])
        """For each silence, the decoded samples before it and its length in samples."""
        self._next_stamp = begins

    def restart_at(self, start: float) -> None:
        """Go on from `start`, after a seek."""
        self.start, self._next_stamp = start, self.origin + start
        self._gaps.clear()

    def follow(self, frames: Iterator[av.AudioFrame], name: str) -> Iterator[av.AudioFrame]:
        """Pass the frames on, and note the gaps between them for `with_gaps`."""
        ahead: deque[av.AudioFrame] = deque()
        expected, decoded, last_drop = self._next_stamp, 0.0, 0.0
        while (frame := ahead.popleft() if ahead else next(frames, None)) is not None:
            stamp, length = frame.time, frame.samples / frame.sample_rate
            if stamp is not None and abs(stamp - expected) > self._TOLERANCE:
                ahead.extend(islice(frames, self._LOOK_AHEAD - len(ahead)))
                jump = _lasting_jump([frame, *ahead], expected)
                if jump > self._longest_gap or (jump > self._RESET and stamp > self._latest + self._RESET):
                    log.warning(
                        "%s: the timestamps jump by %.0f s, which is left out of the times.", name, jump
                    )
                elif jump > self._TOLERANCE:
                    self._gaps.append((round(decoded * self._rate), round(jump * self._rate)))
                elif jump > -self._RESET:
                    may_drop = length <= self._LONGEST_DROP and decoded - last_drop >= self._DROP_INTERVAL
                    if jump < -self._TOLERANCE and may_drop:
                        last_drop = decoded
                        continue
                    jump = 0.0
                expected += jump
            expected += length
            decoded += length
            yield frame

    def with_gaps(self, blocks: Iterator[np.ndarray], channels: int) -> Iterator[np.ndarray]:
        """Put silence into the blocks that were made from the frames of `follow`."""
        size, done = block_frames(channels), 0
        for block in blocks:
            while self._gaps and self._gaps[0][0] < done + len(block):
                place, silence = self._gaps.popleft()
                if place > done:
                    yield block[: place - done]
                    block, done = block[place - done :], place
                for filled in range(0, silence, size):
                    yield np.zeros((min(size, silence - filled), channels), np.float32)
            done += len(block)
            yield block


def _start_times(container: InputContainer, track: av.AudioStream) -> list[float]:
    """When the streams that play with `track` start. Each programme of a broadcast has its own clock."""
    programmes = (p.streams for p in container.programs if track.index in [s.index for s in p.streams])
    return [
        float(stream.start_time * stream.time_base)
        for stream in next(programmes, container.streams)
        if stream.type in ("audio", "video")
        and stream.index != track.index
        and stream.start_time is not None
        and Disposition.attached_pic not in stream.disposition
    ]


def _lasting_jump(frames: list[av.AudioFrame], expected: float) -> float:
    """How far all of the frames are stamped later or earlier than expected."""
    jumps = []
    for frame in frames:
        if frame.time is not None:
            jumps.append(frame.time - expected)
        expected += frame.samples / frame.sample_rate
    return max(min(jumps), 0.0) if jumps[0] > 0 else min(max(jumps), 0.0)


def _float_blocks(frames: Iterator[av.AudioFrame], layout: av.AudioLayout, rate: int) -> Iterator[np.ndarray]:
    """The frames in one rate and layout, although joined files and broadcasts change theirs on the way."""
    for _, alike in groupby(frames, lambda frame: (frame.format.name, frame.layout.name, frame.sample_rate)):
        resampler = av.AudioResampler("flt", layout, rate)
        for frame in chain(_gathered(alike, block_frames(layout.nb_channels)), [None]):
            for block in resampler.resample(frame):
                yield block.to_ndarray().reshape(-1, layout.nb_channels)


def _gathered(frames: Iterator[av.AudioFrame], size: int) -> Iterator[av.AudioFrame | None]:
    """Frames of `size` samples, which are far cheaper to convert than a codec's own of some milliseconds."""
    queue = av.AudioFifo()
    for frame in frames:
        frame.pts = None
        queue.write(frame)
        while queue.samples >= size:
            yield queue.read(size)
    if queue.samples:
        yield queue.read()
