"""From corpora to the clips that training uses, with a count of those that it leaves out."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ctcasr.core.errors import CtcasrError, log
from ctcasr.core.files import read_text
from ctcasr.core.threads import thread_count
from ctcasr.core.types import Utterance
from ctcasr.formats.corpus import is_corpus, read_corpus
from ctcasr.lm.overlap import overlapping
from ctcasr.text.normalize import normalize_basic_batch
from ctcasr.training.clips import Unusable
from ctcasr.training.settings import Settings
from ctcasr.training.teacher import model_labels

LABELS_FILE = "model-labelled.jsonl"
VALIDATION_SHARE, VALIDATION_MOST = 0.05, 300


class Skips:
    """The ids of the clips left out, by reason."""

    def __init__(self) -> None:
        self.ids: defaultdict[str, dict[str, None]] = defaultdict(dict)

    def add(self, reason: str, clip: Utterance) -> None:
        self.ids[reason][clip.id] = None

    def lines(self) -> list[str]:
        return [
            f"Skipped {len(ids)} clip{'s' * (len(ids) > 1)}, such as {next(iter(ids))}: {reason}."
            for reason, ids in self.ids.items()
        ]

    def nothing_left(self, purpose: str) -> CtcasrError:
        return CtcasrError(" ".join([f"No clip is left for {purpose}.", *self.lines()]))


@dataclass(frozen=True)
class Selection:
    """Clips with normalised text. `train` has one list for each corpus, as often as it was named."""

    train: list[tuple[Path, list[Utterance]]]
    dev: list[Utterance]

    def characters(self) -> set[str]:
        return set("".join(clip.text or "" for _, clips in self.train for clip in clips))


def select(settings: Settings, skips: Skips) -> Selection:
    held_out = [sentence for path in settings.exclude for sentence in _sentences(path, settings)]
    corpora = {path.resolve(): _read(path, settings) for path in dict.fromkeys(settings.corpora)}
    dev = _normalised([clip for path in settings.dev for clip in _read(path, settings)], skips)
    for path, clips in corpora.items():
        clips = _normalised(_taught(clips, settings, skips), skips)
        corpora[path] = _allowed(clips, settings.alphabet, held_out, skips)
    if not any(corpora.values()):
        raise skips.nothing_left("training")
    if not settings.dev:
        dev = _set_aside([clip for clips in corpora.values() for clip in clips], settings.seed)
        log.info("Set aside %d clips for validation.", len(dev))
    taken = set(map(Utterance.place, dev))
    for path, clips in corpora.items():
        corpora[path] = [clip for clip in clips if clip.place() not in taken] or clips
    return Selection([(path.resolve(), corpora[path.resolve()]) for path in settings.corpora], dev)


def _read(path: Path, settings: Settings) -> list[Utterance]:
    return read_corpus(path, settings.encoding, run_commands=settings.run_commands)


def _sentences(path: Path, settings: Settings) -> list[str]:
    if is_corpus(path):
        return [clip.text for clip in _read(path, settings) if clip.text]
    return read_text(path, settings.encoding).splitlines()


def _taught(clips: list[Utterance], settings: Settings, skips: Skips) -> list[Utterance]:
    untranscribed = [clip for clip in clips if clip.text is None]
    if not settings.teacher or not untranscribed:
        return clips
    path, kept = settings.output / LABELS_FILE, []
    labels = model_labels(untranscribed, settings.teacher, path, thread_count(settings.threads))
    for clip, label in zip(untranscribed, labels, strict=True):
        if isinstance(label, Unusable):
            skips.add(str(label), clip)
        elif label.confidence < settings.min_confidence:
            skips.add(f"the teacher's confidence is below {settings.min_confidence}", clip)
        else:
            kept.append(replace(clip, text=label.text))
    log.info("%d clips are model-labelled by %s; see %s.", len(kept), settings.teacher, path)
    return [clip for clip in clips if clip.text is not None] + kept


def _normalised(clips: Sequence[Utterance], skips: Skips) -> list[Utterance]:
    kept = []
    for clip, text in zip(clips, normalize_basic_batch([clip.text or "" for clip in clips]), strict=True):
        if text:
            kept.append(replace(clip, text=text))
        elif clip.text is None:
            skips.add("no transcript (--teacher can supply one)", clip)
        else:
            skips.add("the transcript has no words", clip)
    return kept


def _allowed(
    clips: list[Utterance], alphabet: str | None, held_out: list[str], skips: Skips
) -> list[Utterance]:
    texts, kept = [clip.text or "" for clip in clips], []
    close = overlapping(texts, held_out) if held_out else [False] * len(texts)
    for clip, text, is_close in zip(clips, texts, close, strict=True):
        if alphabet and (unknown := set(text) - set(alphabet.lower() + " ")):
            skips.add(f"--alphabet lacks {min(unknown)!r}", clip)
        elif is_close:
            skips.add("the text is close to one in --exclude", clip)
        else:
            kept.append(clip)
    return kept


def _set_aside(clips: list[Utterance], seed: int) -> list[Utterance]:
    count = min(VALIDATION_MOST, max(round(VALIDATION_SHARE * len(clips)), min(3, len(clips) // 4), 1))
    return random.Random(seed).sample(clips, count)
