"""An old name, which goes when its callers have moved."""

# ruff: noqa
from ctcasr.formats.audio_files import _AUDIO_SUFFIX as AUDIO_SUFFIX
from ctcasr.formats.ids import as_id, file_id, file_ids
from ctcasr.formats.records import read_keyed
