"""Labels from another model, for clips that have no transcript."""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean

from ctcasr.core import progress
from ctcasr.core.errors import log
from ctcasr.core.types import Utterance
from ctcasr.models.load import load_model
from ctcasr.training.clips import Unusable, audio_stamp, read_clip
from ctcasr.training.decoding import default_decoder


@dataclass(frozen=True)
class Label:
    """A line of the label file, which is also a manifest."""

    audio_filepath: str
    text: str
    confidence: float
    labelled_by: str
    stamp: str
    offset: float = 0.0
    duration: float | None = None
    audio_channel: int | None = None


def model_labels(
    utterances: Sequence[Utterance], teacher: str, path: Path, threads: int
) -> list[Label | Unusable]:
    """A label for each clip. Each is appended to `path` when made, where a second run finds it."""
    stamps = [audio_stamp(utterance) for utterance in utterances]
    known: dict[str, Label | Unusable] = {
        label.stamp: label for label in _read(path) if label.labelled_by == teacher
    }
    wanted = {
        stamp: utterance for stamp, utterance in zip(stamps, utterances, strict=True) if stamp not in known
    }
    if wanted:
        model = load_model(teacher)
        decoder = default_decoder(model.alphabet, model.decoding)
        log.info("Labelling %d clips with %s.", len(wanted), teacher)

        def label(stamp: str) -> Label | Unusable:
            clip = wanted[stamp]
            try:
                heard = decoder.decode(model.log_probs(read_clip(clip, model.sample_rate)))
            except Unusable as reason:
                return reason
            confidence = round(fmean([word.confidence for word in heard.words] or [0]), 4)
            part = clip.start, None if clip.end is None else round(clip.end - clip.start, 6), clip.channel
            return Label(str(clip.audio.resolve()), heard.text, confidence, teacher, stamp, *part)

        path.parent.mkdir(parents=True, exist_ok=True)
        with (
            ThreadPoolExecutor(threads) as pool,
            progress.task("Labelling", len(wanted)) as advance,
            path.open("a", encoding="utf-8") as lines,
        ):
            for stamp, result in zip(wanted, pool.map(label, wanted), strict=True):
                known[stamp] = result
                if isinstance(result, Label):
                    print(json.dumps(asdict(result), ensure_ascii=False), file=lines, flush=True)
                advance(1)
    return [known[stamp] for stamp in stamps]


def _read(path: Path) -> list[Label]:
    labels = []
    for line in path.read_bytes().splitlines() if path.exists() else []:
        with suppress(ValueError, TypeError):  # a line cut short by a kill
            labels.append(Label(**json.loads(line)))
    return labels
