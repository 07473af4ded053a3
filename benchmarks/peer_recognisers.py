"""The peers of recognisers.py, each used as its own documentation shows.

python peer_recognisers.py faster-whisper FOLDER AUDIO
python peer_recognisers.py transformers REPOSITORY TYPE MANIFEST
"""

import json
import os
import sys
from pathlib import Path


def faster_whisper(folder: str, audio: str) -> None:
    import soundfile
    from faster_whisper import BatchedInferencePipeline, WhisperModel

    model = WhisperModel(folder, device="cpu", compute_type="int8", cpu_threads=len(os.sched_getaffinity(0)))
    samples, _ = soundfile.read(audio, dtype="float32")  # its own reader fails with PyAV 19
    pipeline = BatchedInferencePipeline(model)
    segments, _ = pipeline.transcribe(samples, language="en", beam_size=1, batch_size=8)
    print(*(segment.text for segment in segments))


def transformers(repository: str, type_name: str, manifest: str) -> None:
    import soundfile
    import torch
    from transformers import AutoModelForCTC, AutoProcessor

    dtype = getattr(torch, type_name)
    processor = AutoProcessor.from_pretrained(repository)
    model = AutoModelForCTC.from_pretrained(repository, dtype=dtype).eval()
    for number, line in enumerate(Path(manifest).read_text().splitlines()):
        samples, rate = soundfile.read(json.loads(line)["audio_filepath"], dtype="float32")
        with torch.inference_mode():
            logits = model(**processor(samples, sampling_rate=rate, return_tensors="pt").to(dtype)).logits
        print(number, *processor.batch_decode(logits.argmax(-1)))


if __name__ == "__main__":
    {"faster-whisper": faster_whisper, "transformers": transformers}[sys.argv[1]](*sys.argv[2:])
