"""The peers of recognisers.py. Each prints a line of text for each audio file.

python peer_recognisers.py faster-whisper FOLDER AUDIO...
python peer_recognisers.py transformers NAME TYPE AUDIO...
python peer_recognisers.py int8-product
"""

import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import batched
from pathlib import Path

import numpy as np
import soundfile

from ctcasr.core.threads import thread_count

RATE = 16_000


def faster_whisper(folder: str, *files: str) -> None:
    from faster_whisper import BatchedInferencePipeline, WhisperModel

    model = WhisperModel(folder, device="cpu", compute_type="int8", cpu_threads=thread_count())
    pipeline = BatchedInferencePipeline(model)
    for file in files:
        samples, _ = soundfile.read(file, dtype="float32")  # Its own reader fails with PyAV 19.
        segments, _ = pipeline.transcribe(samples, language="en", beam_size=1, batch_size=8)
        print(*(segment.text for segment in segments))


def pieces(samples: np.ndarray) -> Iterator[np.ndarray]:
    """Cut at the quietest 0.2 s between 24 and 30 s. transformers' own overlapping pieces cost more."""
    step = RATE // 5
    while len(samples) > 30 * RATE:
        energy = np.square(samples[24 * RATE : 30 * RATE]).reshape(-1, step).sum(1)
        cut = 24 * RATE + energy.argmin() * step + step // 2
        yield samples[:cut]
        samples = samples[cut:]
    yield np.pad(samples, (0, max(0, step - len(samples))))


def transformers(name: str, type_name: str, *files: str) -> None:
    import torch
    from transformers import AutoFeatureExtractor, AutoModelForCTC, AutoModelForTDT, AutoTokenizer, logging

    from ctcasr.models import granite
    from ctcasr.models.spec import NAMED_MODELS

    logging.disable_progress_bar()
    warnings.filterwarnings("ignore", "Using the model-agnostic")
    torch.set_num_threads(thread_count())
    folder, dtype, is_transducer = (
        NAMED_MODELS[name].folder(),
        getattr(torch, type_name),
        name == "parakeet-v3",
    )
    model = (
        (AutoModelForTDT if is_transducer else AutoModelForCTC).from_pretrained(folder, dtype=dtype).eval()
    )
    tokenizer = AutoTokenizer.from_pretrained(folder)
    extractor = None if name == "granite" else AutoFeatureExtractor.from_pretrained(folder)

    def texts(batch: tuple[np.ndarray, ...]) -> list[str]:
        if extractor is None:  # Granite's own extractor needs torchaudio.
            inputs = {"input_features": torch.tensor(granite.features(*batch), dtype=dtype)[None]}
        else:
            inputs = extractor(list(batch), sampling_rate=RATE, return_tensors="pt").to(dtype)
        if is_transducer:
            labels = model.generate(**inputs).sequences
            return tokenizer.batch_decode(labels, skip_special_tokens=True, group_tokens=False)
        return tokenizer.batch_decode(model(**inputs).logits.argmax(-1))

    # On a CPU a batch only adds padding, except that it shares the transducer's many small steps.
    size = 4 if is_transducer else 1
    with torch.inference_mode():
        for file in files:
            batches = batched(pieces(soundfile.read(file, dtype="float32")[0]), size, strict=False)
            print(*(text for batch in batches for text in texts(batch)))


def int8_product() -> None:
    """Print the billions of operations a second of one feed-forward layer's product, run on every core."""
    from ctcasr.models.conversions import GRAPH_FILE, onnx_session
    from ctcasr.models.onnx_graph import Graph

    random = np.random.default_rng(0)
    rows, weight = (
        random.integers(256, size=(384, 1024), dtype=np.uint8),
        random.integers(-63, 64, (1024, 4096), np.int8),
    )
    with tempfile.TemporaryDirectory() as folder:
        graph = Graph(Path(folder))
        graph.save(product=graph.op("MatMulInteger", graph.input("rows", rows), weight))
        session = onnx_session(Path(folder, GRAPH_FILE))

    def product(_: int) -> None:
        session.run(None, {"rows": rows})

    def rate(calls: int) -> float:
        began = time.perf_counter()
        with ThreadPoolExecutor(thread_count()) as pool:
            list(pool.map(product, range(calls)))
        return 2 * len(rows) * weight.size * calls / (time.perf_counter() - began)

    print(max(rate(30 * thread_count()) for _ in range(3)) / 1e9)


if __name__ == "__main__":
    peers = {"faster-whisper": faster_whisper, "transformers": transformers, "int8-product": int8_product}
    peers[sys.argv[1]](*sys.argv[2:])
