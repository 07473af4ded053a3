"""A whole training run, from corpora to a model folder."""

from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ctcasr.core.errors import CtcasrError, log
from ctcasr.core.files import cache_dir
from ctcasr.core.threads import thread_count
from ctcasr.models.blstm import Blstm
from ctcasr.models.config import SAMPLE_RATE, ModelConfig
from ctcasr.models.load import locate, model_folder
from ctcasr.models.runtime import digest
from ctcasr.models.store import read_blstm
from ctcasr.training import curves, start
from ctcasr.training.checkpoint import State, earlier_state
from ctcasr.training.decoding import best_decoding
from ctcasr.training.examples import Plan, plan_view
from ctcasr.training.features import Features
from ctcasr.training.loop import Data, Trainer
from ctcasr.training.selection import Skips, select
from ctcasr.training.settings import Settings
from ctcasr.training.team import join
from ctcasr.training.validation import model_frames

TUNING_CLIPS = 500
_MAY_CHANGE = {"output", "epochs", "device", "threads", "encoding", "run_commands"}
_NOT_IN_RECIPE = _MAY_CHANGE | {"corpora", "dev", "exclude"}
"""A change to the last three shows in the stamp of the data."""


def train(settings: Settings) -> dict[str, Any]:
    """Train, or go on with the run in `settings.output`. Return the log's record of the model kept."""
    with join(settings.device) as team:
        if team.size == 1 or settings.threads:
            torch.set_num_threads(thread_count(settings.threads))
        fixed = {name: value for name, value in asdict(settings).items() if name not in _NOT_IN_RECIPE}
        state = earlier_state(settings.output, fixed)
        with team.leader_first():
            wanted = None if "network" in state.recipe else settings.init
            init = model_folder(locate(wanted)) if wanted else None
            config, data = prepare(settings, state, init)
        stamp = digest([example.path.name for example in (*data.train, *data.dev)])
        state.require_data(settings.output, "data", stamp)
        blstm = Blstm(config) if state.step else start.first_network(config, data.train, settings.seed, init)
        trainer = Trainer(blstm, config, data, settings, team, state)
        if state.step >= trainer.steps and not (state.records and "wer" in state.records[-1]):
            raise CtcasrError(
                f"{settings.output} holds a run that is past --epochs already. Give more epochs."
            )
        if state.step:
            log.info("%s holds %d of %d steps already.", settings.output, state.step, trainer.steps)
        trainer.run()
        if not team.leads:
            return {}
    curves.write_plot(settings.output, state.records)
    if not ModelConfig.read(settings.output).decoding:
        found = model_frames(read_blstm(settings.output, config), data.dev[:TUNING_CLIPS], trainer.budget)
        heard = [(text, frames[:, : len(config.labels)].copy()) for text, frames in found]
        replace(config, decoding=best_decoding(config.alphabet, heard)).write(settings.output)
    return curves.best(state.records)


def prepare(settings: Settings, state: State, init: Path | None) -> tuple[ModelConfig, Data]:
    """Choose the clips, compute their features, and report what was left out."""
    skips = Skips()
    selection = select(settings, skips)
    config = start.configure(settings, selection.characters(), state, init)
    features = Features(config, cache_dir() / "features", thread_count(settings.threads))
    plans: list[Plan] = []
    views: Counter[Path] = Counter()
    for path, clips in selection.train:
        for _ in range(settings.views):
            views[path] += 1
            rng = np.random.default_rng([settings.seed, views[path], int(digest(path.name), 16)])
            plans += plan_view(clips, settings.augment, rng)
    data = Data(
        features.examples(plans, skips), features.examples([Plan((clip,)) for clip in selection.dev], skips)
    )
    for purpose, examples in (("training", data.train), ("validation", data.dev)):
        if not any(example.text for example in examples):
            raise skips.nothing_left(purpose)
    for line in skips.lines():
        log.warning("%s", line)
    steps = sum(example.steps for example in data.train)
    hours = steps * config.front_end.hop * config.shape.stack / SAMPLE_RATE / 3600
    log.info(
        "An epoch has %d examples (%.2f hours), with %d labels.", len(data.train), hours, len(config.labels)
    )
    return config, data
