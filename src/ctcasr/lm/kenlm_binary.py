from ctcasr.lm.load import INSTALL, KenlmModel  # noqa  # SHIM
