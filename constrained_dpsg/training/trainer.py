"""Training a parser on a treebank, from the files to the saved folder."""

import hashlib
import json
import logging
import math
import shutil
import warnings
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from constrained_dpsg.errors import DpsgWarning, InputError, ModelError
from constrained_dpsg.formats import tables
from constrained_dpsg.formats.files import PathLike, replacing
from constrained_dpsg.models import storage
from constrained_dpsg.models.generator import Generator
from constrained_dpsg.models.prediction import GREEDY, Predictor
from constrained_dpsg.models.segmenter import Segmenter
from constrained_dpsg.models.spec import GRAPH, ModelSpec
from constrained_dpsg.sentence import Sentence
from constrained_dpsg.training import data
from constrained_dpsg.training.calibration import calibrate
from constrained_dpsg.training.card import model_card
from constrained_dpsg.training.loop import Loop, Progress
from constrained_dpsg.training.metrics import Score, evaluate
from constrained_dpsg.training.segmenter import learn_lexicon, train_segmenter
from constrained_dpsg.training.settings import Settings

logger = logging.getLogger("constrained_dpsg")
CHECKPOINT = "checkpoint"
_MOST_UNKNOWN = 0.05  # of the words, before the base is called a poor fit
_DEV_CHUNK = 1000  # sentences


def train(
    train: PathLike,
    output: PathLike,
    dev: PathLike | None = None,
    *,
    format: str | None = None,
    charset: str = "utf-8",
    config: PathLike | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> dict[str, Score]:
    """Train a parser into the folder `output`, and return its dev scores.

    `settings` are the fields of `Settings`, and override those in the TOML file `config`. After a
    kill, the same call carries on from the last checkpoint.
    """
    chosen, folder = Settings.load(config, **settings), Path(output)
    if not overwrite and not (folder / CHECKPOINT / "run.json").exists():
        storage.require_vacant(folder, "choose another folder or use --overwrite")
    sentences = list(tables.read(train, format, charset))
    dev_set = list(tables.read(dev, format, charset)) if dev else []
    if dev and not dev_set:
        raise InputError(f"{dev}: the dev file has no sentences")
    fingerprint = _fingerprint(chosen, [*sentences, *dev_set])
    file_format = tables.chosen_format(train, format)
    structures = data.layer_structures(sentences, file_format, chosen)
    kind = storage.generator_class(chosen.layout)
    if len(structures) > kind.reads_layers:
        raise InputError(f"the {chosen.layout} layout learns one layer; choose tree or graph")
    if chosen.gold_tags and kind.decides_tags:
        raise InputError(
            f"the {chosen.layout} layout decides tags; --gold-tags is for --layout paper"
        )
    sentences = data.legal_sentences(sentences, structures, kind.max_words, chosen.skip_illegal)
    if not dev_set:
        sentences, dev_set = data.hold_out(sentences, chosen.seed)
    is_held_out = dev_set is not sentences
    dev_set = dev_set[:: math.ceil(sum(map(len, dev_set)) / kind.dev_words)]
    for sentence in dev_set:
        sentence.require_parsable(kind.max_words)
    rules = data.choose_rules(sentences, structures, chosen.rules)
    layers = data.learn_layers(sentences, structures, rules, kind.decides_tags)
    data.warn_of_unseen_labels(dev_set, layers)
    spec = ModelSpec(
        chosen.layout, chosen.base, layers, file_format, weight_bits=chosen.weight_bits
    )
    if chosen.gold_tags:
        spec.prompt_tags = sorted({word.upos for s in sentences for word in s.words if word.upos})
    generator = _from_base(kind, spec, chosen.seed, sentences)
    examples = [data.example(sentence, generator, rules) for sentence in sentences]
    logger.info(
        "%d training and %d dev sentences; structure: %s; rules: %s",
        *(len(sentences), len(dev_set), ", ".join(structures.values())),
        (chosen.rules or "ud") if rules else "none",
    )

    checkpoint = _open_checkpoint(folder, fingerprint, overwrite)
    segmenter = _segmenter(checkpoint / storage.SEGMENTER, sentences, dev_set, chosen)
    model = storage.Model(generator, segmenter, rules)

    def keep_if_best(progress: Progress, loss: float) -> None:
        scores = evaluate(dev_set, _parse_dev(model, dev_set))
        merit = sum(score.f1 for score in _headlines(spec, scores).values())
        if is_best := merit >= progress.best:
            progress.best = merit
            model.save(folder)
        logger.info(
            "step %d, %.1f minutes: loss %.3f, dev %s%s",
            *(progress.step, progress.seconds / 60, loss, _summary(spec, scores)),
            ", the best so far" * is_best,
        )

    loop = Loop(generator, examples, chosen, checkpoint / "state.pt")
    if loop.progress.step:
        logger.info("resuming at step %d", loop.progress.step)
    loop.run(keep_if_best)

    # Scores and calibration are those of the weights as stored.
    best = storage.Model.load(folder)
    best.generator.spec.layers[:] = layers
    parsed = _parse_dev(best, dev_set)
    if is_held_out:
        calibrate(layers[0], dev_set, parsed)
    scores = evaluate(dev_set, parsed)
    best.card = model_card(spec, chosen, Path(train).name, sentences, scores)
    best.save(folder)
    shutil.rmtree(checkpoint)
    logger.info("saved %s: dev %s", folder, _summary(spec, scores))
    return scores


def _from_base(
    kind: type[Generator], spec: ModelSpec, seed: int, sentences: Sequence[Sentence]
) -> Generator:
    torch.manual_seed(seed)
    try:
        with storage.quiet_transformers():
            generator = kind.from_base(spec)
    except (OSError, ValueError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise ModelError(f"cannot use {spec.base!r} as a base: {reason}") from error
    unknown = generator.splitter.unknown_share(w.form for s in sentences for w in s.words)
    if unknown > _MOST_UNKNOWN:
        better = "google/mt5-small" if spec.layout == "paper" else "FacebookAI/xlm-roberta-base"
        message = (
            f"{spec.base} cannot read {unknown:.0%} of the training words; try --base {better}"
        )
        warnings.warn(message, DpsgWarning, 3)
    return generator


def _fingerprint(settings: Settings, sentences: Sequence[Sentence]) -> dict[str, Any]:
    digest = hashlib.sha256()
    for sentence in sentences:
        digest.update(sentence.to_conllu().encode())
    return {**asdict(settings), "data": digest.hexdigest()}


def _open_checkpoint(folder: Path, fingerprint: dict[str, Any], overwrite: bool) -> Path:
    """The folder for checkpoints, kept if it is this very run's."""
    checkpoint = folder / CHECKPOINT
    run = checkpoint / "run.json"
    if run.exists():
        earlier = json.loads(run.read_text("utf-8"))
        changed = [name for name, value in fingerprint.items() if earlier.get(name) != value]
        if not changed:
            return checkpoint
        if not overwrite:
            raise ModelError(
                f"{folder} holds an unfinished run that differs in {', '.join(changed)}; "
                "repeat its command to resume it, or use --overwrite"
            )
        shutil.rmtree(checkpoint)
    if checkpoint.is_dir() and any(checkpoint.iterdir()):
        raise ModelError(f"{checkpoint} is in the way and is not this program's; move it")
    try:
        checkpoint.mkdir(parents=True, exist_ok=True)
        with replacing(run) as path:
            path.write_text(json.dumps(fingerprint), "utf-8")
    except OSError as error:
        raise ModelError(f"cannot write to {folder}: {error.strerror}") from error
    return checkpoint


def _segmenter(
    saved: Path, train: Sequence[Sentence], dev: Sequence[Sentence], settings: Settings
) -> Segmenter:
    if saved.exists():
        return Segmenter(saved.read_bytes(), learn_lexicon(train))
    if model := train_segmenter(train, dev, settings.tokenizer_epochs, settings.tokenizer_width):
        with replacing(saved) as path:
            path.write_bytes(model)
    return Segmenter(model, learn_lexicon(train))


def _parse_dev(model: storage.Model, dev: Sequence[Sentence]) -> list[Sentence]:
    """Greedily and without rules, which are slow to enforce on a barely trained model."""
    predictor = Predictor(model.generator, None)
    jobs = [predictor.job(s.bare(bool(model.generator.spec.prompt_tags))) for s in dev]
    chunks = (jobs[start : start + _DEV_CHUNK] for start in range(0, len(jobs), _DEV_CHUNK))
    return [parses[0] for chunk in chunks for parses in predictor.parse(chunk, GREEDY)]


def _headlines(spec: ModelSpec, scores: dict[str, Score]) -> dict[str, Score]:
    names = ["LF" if layer.name == GRAPH else "LAS" for layer in spec.layers]
    return {name: scores.get(name, Score(0, 0, 0)) for name in names}


def _summary(spec: ModelSpec, scores: dict[str, Score]) -> str:
    shown = _headlines(spec, scores) | {name: scores[name] for name in scores.keys() & {"UPOS"}}
    return ", ".join(f"{name} {score.f1:.2f}" for name, score in shown.items())
