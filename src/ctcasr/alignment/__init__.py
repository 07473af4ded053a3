"""Forced alignment: the times of a known text's words. `job.py` shows the steps in order."""
