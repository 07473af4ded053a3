from ctcasr.lm.query import query  # noqa  # SHIM
