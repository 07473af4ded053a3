from ctcasr.rescoring.scores import with_exact_scores  # noqa  # SHIM
