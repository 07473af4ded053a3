from ctcasr.lm.corpus import TextCorpus  # noqa  # SHIM
