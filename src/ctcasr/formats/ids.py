"""How recordings are named."""

from ctcasr.formats.corpus_folder import as_id, file_id, file_ids

__all__ = ["as_id", "file_id", "file_ids"]
