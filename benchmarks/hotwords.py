"""Errors with and without hotwords, when every reference word that the trigram lacks is given as one list.

The search's time is set beside the network's, both on one core.
"""

import argparse
import time
from collections import Counter
from pathlib import Path

import ctcasr
from ctcasr.api.search import make_search
from ctcasr.audio.read import read_audio
from ctcasr.lm.load import bundled_lm, load_lm
from ctcasr.text.normalize import normalize_basic


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, nargs="+", help="corpora of clips of up to 30 s")
    parser.add_argument("--model", default="blstm")
    parser.add_argument("--weights", type=float, nargs="*", default=[], help="to try beside the default")
    parser.add_argument("--normalize", default="whisper")
    parser.add_argument("--short", action="store_true", help="use only the clips that hold a hotword")
    given = parser.parse_args()
    lm, model = load_lm(bundled_lm()), ctcasr.load_model(given.model)
    clips = [clip for corpus in given.corpora for clip in ctcasr.read_corpus(corpus)]
    unknown = [{word for word in normalize_basic(clip.text).split() if word not in lm} for clip in clips]
    hotwords = sorted(set().union(*unknown))
    if given.short:
        clips = [clip for clip, words in zip(clips, unknown, strict=True) if words]

    searches = {"without": make_search(model), "with": make_search(model, hotwords=hotwords)}
    for weight in given.weights:
        searches[f"weight {weight:g}"] = make_search(model, hotwords=hotwords, hotword_weight=weight)
    texts: dict[str, list[str]] = {name: [] for name in searches}
    seconds: Counter[str] = Counter()
    for number, clip in enumerate(clips):
        samples = read_audio(clip.audio, model.sample_rate)
        began = time.process_time()
        frames = model.frames(samples)
        seconds["network"] += time.process_time() - began
        for name, search in searches.items():
            if number == 0:  # Loading the compiled search is not part of its speed.
                search.decode(frames)
            began = time.process_time()
            texts[name].append(search.decode(frames).text)
            seconds[name] += time.process_time() - began

    print(f"{len(hotwords)} hotwords, {len(clips)} clips")
    for name, heard in texts.items():
        result = ctcasr.score(
            [clip.text for clip in clips], heard, keywords=hotwords, normalize=given.normalize
        )
        total, hot = result.counts, result.keywords
        print(
            f"{name}: {hot.errors} errors in {hot.words} hotwords, {total.errors - hot.errors} in "
            f"{total.length - hot.words} others; the search adds {seconds[name] / seconds['network']:.1%}"
        )


if __name__ == "__main__":
    main()
