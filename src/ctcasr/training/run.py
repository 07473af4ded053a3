"""A whole training run, from corpora and perhaps an initial model to a model folder."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from string import ascii_lowercase

import numpy as np
import torch

from ctcasr.core.errors import CtcasrError, log
from ctcasr.core.files import cache_dir
from ctcasr.core.hashing import digest
from ctcasr.core.outputs import guarding_inputs
from ctcasr.core.threads import thread_count
from ctcasr.formats.corpus import read_corpus
from ctcasr.models import tandem
from ctcasr.models.attention import Attention
from ctcasr.models.blstm import Blstm
from ctcasr.models.config import ModelConfig
from ctcasr.models.spec import find_model
from ctcasr.models.store import read_blstm
from ctcasr.training import checkpoint, migration, retention
from ctcasr.training.checkpoint import State, earlier_state
from ctcasr.training.distributed import process_group
from ctcasr.training.examples import Plan, plan_view
from ctcasr.training.features import Example, FeatureStore, total_seconds
from ctcasr.training.selection import Selection, Selector
from ctcasr.training.settings import Settings
from ctcasr.training.teacher import Teacher, Transcribe
from ctcasr.training.trainer import Data, Trainer
from ctcasr.training.transcripts import is_english, is_written, writes_style
from ctcasr.training.validation import best_decoding

_MAY_CHANGE = {"output", "epochs", "device", "threads", "encoding", "run_commands"}
_NOT_IN_RECIPE = _MAY_CHANGE | {"corpora", "dev", "exclude", "ordinary"}
"""A change to one of the corpora shows in the hash of the data."""

type LoadTeacher = Callable[[str, str], Transcribe]
"""Loads the model with a name onto a device."""
MEASURED_EXAMPLES = 200
"""How many examples give a new network the mean and deviation of its inputs."""
NEW_LABEL_HANDICAP = 2.0
"""A new label's score starts this far below the average of the old ones."""


def train(settings: Settings, load_teacher: LoadTeacher) -> State | None:
    """Train, or go on with the run in `settings.output`. Only the main process returns the final state."""
    folder = settings.output
    with ExitStack() as held:
        with process_group(settings.device) as group:
            if group.size == 1 or settings.threads:
                torch.set_num_threads(thread_count(settings.threads))
            with group.main_first():
                if group.is_main:
                    held.enter_context(checkpoint.claim_folder(folder, checkpoint.RUN_FILES))
                recipe = {
                    name: value for name, value in asdict(settings).items() if name not in _NOT_IN_RECIPE
                }
                state = earlier_state(folder, recipe)
                blstm, config, data = _prepare(settings, state, str(group.device), load_teacher)
            trainer = Trainer(blstm, config, data, settings, group, state)
            if state.step >= trainer.steps and not (state.records and "wer" in state.records[-1]):
                raise CtcasrError(f"{folder} holds a run that is past `epochs` already. Give more epochs.")
            if state.step:
                log.info("%s holds %d of %d steps already.", folder, state.step, trainer.steps)
            trainer.run()
        if not group.is_main:
            return None
        checkpoint.write_plot(folder, state.records)
        if not ModelConfig.read(folder).decoding:
            decoding = best_decoding(read_blstm(folder, config), config, data.dev, trainer.budget)
            replace(config, decoding=decoding).write(folder)
    _warn_of_forgetting(state, data.ordinary)
    return state


def _prepare(
    settings: Settings, state: State, device: str, load_teacher: LoadTeacher
) -> tuple[Blstm, ModelConfig, Data]:
    """Choose the clips and the network, and compute the features.

    A run that has begun keeps its network and its labels, whatever has become of `init` and `teacher`.
    """
    initial = InitialModel.read(settings.init) if settings.init and not state.step else None
    teacher = None
    if name := settings.teacher:
        fingerprint = None if state.step else find_model(name).fingerprint()
        teacher = Teacher(name, fingerprint, lambda: load_teacher(name, device))
    if initial:
        state.recipe["initial_labels"] = initial.config.labels
    selector = Selector(settings, teacher, state.recipe.get("initial_labels"), migration.is_format_1(state))
    with guarding_inputs():
        selection = selector.select()
        ordinary = selector.ordinary_clips(selection.dev)
        checkpoint.refuse_inputs(settings.output, checkpoint.RUN_FILES)
    config = _config(settings, state, selection, initial)

    # A spectral front end standardises each clip, so padding would change all of its frames.
    pad = bool(config.front_end.repository) and not migration.is_format_1(state)
    store = FeatureStore(config, cache_dir() / "features", device, thread_count(settings.threads), pad)
    data = _examples(settings, selection, store, selector)
    seconds = total_seconds(data.train, config)
    if initial and not settings.ordinary and not initial.config.alphabet.missing(ascii_lowercase):
        state.recipe["bundled_speech"] = True
    if state.recipe.get("bundled_speech"):
        ordinary = read_corpus(retention.BUNDLED_SPEECH)
    if ordinary:
        replay = state.recipe["retains"] if state.step else _wants_to_keep(settings, selection)
        speech = retention.ordinary_speech(ordinary, seconds, store, selector.skips, replay=replay)
        data = replace(data, ordinary=speech)
    if (settings.keep or settings.ordinary) and not data.ordinary.held_out:
        raise CtcasrError(
            f"No ordinary speech suits {settings.init}. Name a transcribed corpus with `ordinary`."
        )

    plans = [example.plan for example in (*data.train, *data.dev)]
    if migration.is_format_1(state):
        state.require_data(settings.output, migration.DATA_KEY, migration.data_stamp(config, plans))
    else:
        plans += [Plan((clip,)) for clip in ordinary if settings.ordinary]
        state.require_data(settings.output, "clips", digest([plan.stamp() for plan in plans]))
    for line in selector.skips.lines():
        log.warning("%s", line)
    log.info(
        "An epoch has %d examples (%.2f hours), with %d labels.",
        len(data.train),
        seconds / 3600,
        len(config.labels),
    )
    return (
        Blstm(config) if state.step else first_network(config, data.train, settings.seed, initial),
        config,
        data,
    )


def _config(
    settings: Settings, state: State, selection: Selection, initial: InitialModel | None
) -> ModelConfig:
    if "network" not in state.recipe:
        characters = set("".join(selection.texts())) | set((settings.alphabet or "").lower())
        config = migration.run_config(settings, characters) if state.step else None
        if state.step and settings.init and not config:
            initial = InitialModel.read(settings.init)
        config = config or new_config(settings, characters, initial)
        if config.head and writes_style(config.alphabet) and not all(map(is_written, selection.texts())):
            log.warning(
                "A head learns its texts as they are, so the plain ones will teach it to write plainly."
            )
        state.recipe["network"] = asdict(config)
    return ModelConfig.from_fields(state.recipe["network"])


def _examples(settings: Settings, selection: Selection, store: FeatureStore, selector: Selector) -> Data:
    plans: list[Plan] = []
    views: Counter[Path] = Counter()
    for path, clips in selection.train:
        for _ in range(settings.views):
            views[path] += 1
            rng = np.random.default_rng([settings.seed, views[path], int(digest(path.name), 16)])
            plans += plan_view(clips, settings.augment, rng)
    held_out, skips = [Plan((clip,)) for clip in selection.dev], selector.skips
    data = Data(store.examples(plans, skips), store.examples(held_out, skips))
    for purpose, examples in (("training", data.train), ("validation", data.dev)):
        if not any(example.text for example in examples):
            raise skips.nothing_left(purpose)
    return data


def _wants_to_keep(settings: Settings, selection: Selection) -> bool:
    """Keeping English would only hold back a model that is to learn another language."""
    if settings.keep is not None:
        return settings.keep
    if settings.ordinary or is_english(selection.texts()[:2000]):
        return True
    log.info("The transcripts are not English, so the model's English is not kept. `keep=True` keeps it.")
    return False


def _warn_of_forgetting(state: State, speech: retention.OrdinarySpeech) -> None:
    before, after = state.before.get("ordinary_wer"), state.best().get("ordinary_wer")
    if before is not None and after is not None and speech.has_suffered(before, after):
        log.warning(
            "Ordinary speech has suffered: its greedy WER rose from %.1f to %.1f %%. Use this model only for "
            "speech like its training clips, or train again with %s.",
            100 * before,
            100 * after,
            "a lower `learning_rate`" if state.recipe["retains"] else "`keep=True`",
        )


@dataclass(frozen=True)
class InitialModel:
    """The model that `init` names."""

    config: ModelConfig
    weights: dict[str, torch.Tensor]

    @classmethod
    def read(cls, name: str) -> InitialModel:
        folder = find_model(name).folder()
        config = ModelConfig.read(folder)
        return cls(config, read_blstm(folder, config).state_dict())


def new_config(settings: Settings, characters: set[str], initial: InitialModel | None) -> ModelConfig:
    """The network for the settings, with a label for each of the characters."""
    if initial is None:
        return ModelConfig(*settings.network(), ("", " ", *sorted(characters - {" "})), head=settings.head())
    config = initial.config
    if added := sorted(characters - set(config.labels)):
        shown = " ".join(added[:80])
        log.info("Characters that %s lacks become new labels (%d): %s", settings.init, len(added), shown)
    if config.head not in (None, settings.head()):
        log.warning(
            "The new model will lack the %s head of %s; see `objective`.", config.head.kind, settings.init
        )
    return replace(config, labels=(*config.labels, *added), head=settings.head())


def first_network(
    config: ModelConfig, examples: Sequence[Example], seed: int, initial: InitialModel | None
) -> Blstm:
    torch.manual_seed(seed)
    blstm = Blstm(config)
    if initial:
        blstm.load_state_dict(_trained_weights(config, initial), strict=False)
    else:
        measured = examples[:: 1 + len(examples) // MEASURED_EXAMPLES]
        frames = np.concatenate([each.frames() for each in measured])
        mean, deviation = frames.mean(0, np.float64), frames.std(0) + 1e-3
        if config.front_end.kind == "granite":
            mean, deviation = tandem.standardisation(mean, deviation)
        blstm.mean.copy_(torch.from_numpy(mean))
        blstm.deviation.copy_(torch.from_numpy(deviation))
    if isinstance(blstm.head, Attention):
        counts = Counter("".join(example.text for example in examples)) + Counter({"": len(examples)})
        blstm.head.unigram.copy_(torch.tensor([counts[label] / counts.total() for label in config.labels]))
    return blstm


def _trained_weights(config: ModelConfig, initial: InitialModel) -> dict[str, torch.Tensor]:
    """The initial model's weights that the new network can use, with rows added for the new labels."""
    old = initial.config
    weights = {
        name: value
        for name, value in initial.weights.items()
        if name != "head.unigram" and (old.head == config.head or not name.startswith("head."))
    }
    for name, value in weights.items():
        if name.split(".")[-2:-1] in (["output"], ["embedding"]):
            rows = value.unflatten(0, (-1, len(old.labels)))
            average = rows.mean(1, keepdim=True) - NEW_LABEL_HANDICAP * name.endswith("bias")
            added = average.repeat_interleave(len(config.labels) - len(old.labels), 1)
            weights[name] = torch.cat([rows, added], 1).flatten(0, 1)
    return weights
