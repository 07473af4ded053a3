from ctcasr.search.spelling import spelling_scorer  # noqa: F401
