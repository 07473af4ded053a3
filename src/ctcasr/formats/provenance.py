"""What each file in an output folder was made from, so that a resumed run keeps only results that still hold.

The record of `FOLDER/NAME` is the JSON file `FOLDER/.ctcasr/NAME`. Each output has its own, so that several
processes can write to one folder without a lock.
"""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from ctcasr.core.files import write_text
from ctcasr.core.hashing import file_sha256, file_stamp
from ctcasr.core.types import Utterance

FORMAT_VERSION = 1


class Provenance:
    """The records of one run. `settings` is a text that changes with every option that affects a result."""

    def __init__(self, settings: str) -> None:
        self._settings = hashlib.sha256(settings.encode("utf-8", "surrogateescape")).hexdigest()

    def is_current(self, output: Path, utterance: Utterance) -> bool:
        """Whether the output exists, and was made from this very audio with these settings."""
        with suppress(OSError, ValueError, KeyError, TypeError):
            record = json.loads(_record_path(output).read_bytes())
            if output.is_file() and record["job"] == self._job(utterance):
                stamp = file_stamp(utterance.audio)
                return stamp is not None and (
                    stamp == record["audio_stamp"] or file_sha256(utterance.audio) == record["audio_sha256"]
                )
        return False

    def forget(self, output: Path) -> None:
        """Call this before the output changes, so that a kill cannot leave the old record beside it."""
        _record_path(output).unlink(missing_ok=True)

    def record(self, output: Path, utterance: Utterance, stamp: str | None) -> None:
        """Describe a finished output. `stamp` is the audio's from before it was read.

        A pipe, or a file that has changed since then, gets no record, and so is never taken as finished.
        """
        if stamp is not None and stamp == file_stamp(utterance.audio):
            audio = {"audio_stamp": stamp, "audio_sha256": file_sha256(utterance.audio)}
            record = {"format_version": FORMAT_VERSION, "job": self._job(utterance), **audio}
            write_text(_record_path(output), json.dumps(record) + "\n", update=True)

    def _job(self, utterance: Utterance) -> dict[str, Any]:
        part = {
            "id": utterance.id,
            "start": utterance.start,
            "end": utterance.end,
            "channel": utterance.channel,
        }
        return part | {"settings": self._settings}


def _record_path(output: Path) -> Path:
    return output.parent / ".ctcasr" / output.name
