"""Mel filters and mel spectrograms in NumPy."""

import math
from functools import cache

import numpy as np


def mel_power(padded: np.ndarray, window: np.ndarray, hop: int, filters: np.ndarray) -> np.ndarray:
    """The power in each band, frames by bands. Frame `t` starts at sample `t * hop` of `padded`."""
    frames = np.lib.stride_tricks.sliding_window_view(padded.astype(np.float32, copy=False), len(window))[
        ::hop
    ]
    spectrum = np.fft.rfft(frames * window.astype(np.float32), 2 * (filters.shape[1] - 1))
    # Unlike `@`, einsum stays on the calling thread.
    return np.einsum("tf,bf->tb", np.square(spectrum.real) + np.square(spectrum.imag), filters)


@cache
def htk_filters(bands: int, fft_size: int = 512, sample_rate: int = 16000) -> np.ndarray:
    """Triangles of equal height on HTK's scale, bands by bins."""
    edges = 700 * (np.geomspace(1, 1 + sample_rate / 2 / 700, bands + 2) - 1)
    return _triangles(edges, fft_size, sample_rate).astype(np.float32)


@cache
def slaney_filters(bands: int, fft_size: int = 512, sample_rate: int = 16000) -> np.ndarray:
    """Triangles of equal area on Slaney's scale (linear below 1 kHz, logarithmic above), bands by bins."""
    step = math.log(6.4) / 27
    mels = np.linspace(0, 15 + math.log(sample_rate / 2000) / step, bands + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp((mels - 15) * step))
    return (_triangles(edges, fft_size, sample_rate) * 2 / (edges[2:] - edges[:-2])[:, None]).astype(
        np.float32
    )


def _triangles(edges: np.ndarray, fft_size: int, sample_rate: int) -> np.ndarray:
    hertz = np.fft.rfftfreq(fft_size, 1 / sample_rate)
    return np.array([np.interp(hertz, edges[band : band + 3], [0, 1, 0]) for band in range(len(edges) - 2)])
