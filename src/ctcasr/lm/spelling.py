from ctcasr.lm.tokenizer import MARKS  # noqa  # SHIM
