"""Case, punctuation, numbers and sentences. This package imports no other part of ctcasr."""
