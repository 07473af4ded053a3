"""From corpora to the clips that training uses, with a count of those that it leaves out."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from pathlib import Path

from ctcasr.audio.copies import find_copies
from ctcasr.core.alphabet import Alphabet
from ctcasr.core.errors import CtcasrError, log
from ctcasr.core.files import read_text
from ctcasr.core.threads import thread_count
from ctcasr.core.types import Utterance
from ctcasr.formats.corpus import is_corpus, read_corpus
from ctcasr.lm.overlap import overlapping
from ctcasr.text.markers import without_tags
from ctcasr.text.normalize import normalize_basic
from ctcasr.training import migration
from ctcasr.training.examples import Unusable
from ctcasr.training.settings import Settings
from ctcasr.training.teacher import LABELS_FILE, Teacher, model_labels
from ctcasr.training.transcripts import training_texts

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
    """Clips with the text that is taught. `train` has one list for each corpus, as often as it was named."""

    train: list[tuple[Path, list[Utterance]]]
    dev: list[Utterance]

    def texts(self) -> list[str]:
        return [clip.text or "" for _, clips in self.train for clip in clips]


@dataclass(frozen=True)
class Selector:
    settings: Settings
    teacher: Teacher | None
    initial_labels: Sequence[str] | None
    """The labels of the model that is fine-tuned, which decide the form of the texts."""
    format_1: bool = False
    """Whether to choose as a run in checkpoint format 1 did."""
    skips: Skips = field(default_factory=Skips)

    def select(self) -> Selection:
        settings = self.settings
        corpora = {path.resolve(): self._read(path) for path in dict.fromkeys(settings.corpora)}
        dev = self._with_texts([clip for path in settings.dev for clip in self._read(path)])
        for path, clips in corpora.items():
            corpora[path] = self._allowed(self._with_texts(self._labelled(clips)))
        if not any(corpora.values()):
            raise self.skips.nothing_left("training")
        if not settings.dev:
            dev = _set_aside([clip for clips in corpora.values() for clip in clips], settings.seed)
            log.info("Set aside %d clips for validation.", len(dev))
        corpora = self._without_validation(corpora, dev)
        return Selection([(path.resolve(), corpora[path.resolve()]) for path in settings.corpora], dev)

    def ordinary_clips(self, dev: list[Utterance]) -> list[Utterance]:
        """The usable clips of the corpora that `ordinary` names, without any that is held out."""
        clips = [clip for path in self.settings.ordinary for clip in self._read(path)]
        clips = self._allowed(self._with_texts(clips))
        return [clip for clip, copied in zip(clips, find_copies(clips, dev), strict=True) if not copied]

    def _read(self, path: Path) -> list[Utterance]:
        encoding, run_commands = self.settings.encoding, self.settings.run_commands
        clips = read_corpus(path, encoding, run_commands=run_commands, keep_markers=self.format_1)
        return migration.as_first_read(path, clips) if self.format_1 else clips

    def _labelled(self, clips: list[Utterance]) -> list[Utterance]:
        """The clips, with the teacher's text for those that have none."""
        untranscribed = [clip for clip in clips if clip.text is None]
        if not self.teacher or not untranscribed:
            return clips
        path, least, kept = self.settings.output / LABELS_FILE, self.settings.min_confidence, []
        labels = model_labels(untranscribed, self.teacher, path, thread_count(self.settings.threads))
        for clip, label in zip(untranscribed, labels, strict=True):
            if isinstance(label, Unusable):
                self.skips.add(str(label), clip)
            elif label.confidence < least:
                self.skips.add(f"the teacher's confidence is below {least}", clip)
            else:
                kept.append(replace(clip, text=label.text))
        log.info("%d clips are model-labelled by %s; see %s.", len(kept), self.teacher.name, path)
        return [clip for clip in clips if clip.text is not None] + kept

    def _with_texts(self, clips: list[Utterance]) -> list[Utterance]:
        """The clips that have words, with their texts in the form that is taught."""
        texts, kept = [clip.text or "" for clip in clips], []
        if not self.format_1:
            texts = list(map(without_tags, texts))
        known = Alphabet(tuple(self.initial_labels), 0) if self.initial_labels else None
        for clip, text in zip(clips, training_texts(texts, known), strict=True):
            if text:
                kept.append(replace(clip, text=text))
            elif clip.text is None:
                self.skips.add("no transcript (`teacher` can supply one)", clip)
            else:
                self.skips.add("the transcript has no words", clip)
        return kept

    def _allowed(self, clips: list[Utterance]) -> list[Utterance]:
        """The clips that the settings `alphabet` and `exclude` let through."""
        texts, alphabet, kept = [clip.text or "" for clip in clips], self.settings.alphabet, []
        close = overlapping(texts, self._excluded) if self._excluded else [False] * len(texts)
        for clip, text, is_close in zip(clips, texts, close, strict=True):
            if alphabet and (unknown := set(normalize_basic(text)) - set(alphabet.lower() + " ")):
                self.skips.add(f"`alphabet` lacks {min(unknown)!r}", clip)
            elif is_close:
                self.skips.add("the text is close to one in `exclude`", clip)
            else:
                kept.append(clip)
        return kept

    @cached_property
    def _excluded(self) -> list[str]:
        sentences = []
        for path in self.settings.exclude:
            if is_corpus(path):
                sentences += [clip.text for clip in self._read(path) if clip.text]
            else:
                sentences += read_text(path, self.settings.encoding).splitlines()
        return sentences if self.format_1 else list(map(without_tags, sentences))

    def _without_validation(
        self, corpora: dict[Path, list[Utterance]], dev: list[Utterance]
    ) -> dict[Path, list[Utterance]]:
        if self.format_1:
            starts = {(clip.audio.resolve(), clip.start, clip.channel) for clip in dev}
            return {
                path: [
                    each for each in clips if (each.audio.resolve(), each.start, each.channel) not in starts
                ]
                or clips
                for path, clips in corpora.items()
            }
        every = [clip for clips in corpora.values() for clip in clips]
        copies = set(compress(every, find_copies(every, dev)))
        if copies.issuperset(every):
            log.warning(
                "Every training clip is a validation clip too, so the WER shows only what is memorised."
            )
            return corpora
        for clip in every:
            if clip in copies and (self.settings.dev or clip not in dev):
                self.skips.add("its audio is among the validation clips", clip)
        return {path: [clip for clip in clips if clip not in copies] for path, clips in corpora.items()}


def _set_aside(clips: list[Utterance], seed: int) -> list[Utterance]:
    count = min(VALIDATION_MOST, max(round(VALIDATION_SHARE * len(clips)), min(3, len(clips) // 4), 1))
    return random.Random(seed).sample(clips, count)
