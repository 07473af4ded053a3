from ctcasr.lm.model import NO_CONTEXT, NgramTrie as Tables  # noqa  # SHIM
