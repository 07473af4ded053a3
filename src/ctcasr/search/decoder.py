from ctcasr.search.ctc import CtcSearch

Decoder = CtcSearch
