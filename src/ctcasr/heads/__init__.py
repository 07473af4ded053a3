"""Searches that ask a network about each hypothesis: attention, transducer and character LSTM."""
