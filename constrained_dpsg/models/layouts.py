"""Each layout's class, and building its network in torch from a base or from saved weights."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
import transformers
from torch import nn
from transformers.initialization import no_init_weights

from constrained_dpsg.encodings.labels import LABELLINGS
from constrained_dpsg.encodings.pieces import PieceSplitter
from constrained_dpsg.errors import InputError, ModelError
from constrained_dpsg.models import bilstm
from constrained_dpsg.models.bf16 import is_faster_in_bf16
from constrained_dpsg.models.biaffine import BiaffineParser
from constrained_dpsg.models.compact import CompactGenerator
from constrained_dpsg.models.folder import SPEC
from constrained_dpsg.models.packed_linear import pack_linear_layers
from constrained_dpsg.models.spec import LAYOUTS, ModelSpec
from constrained_dpsg.models.tagger import PlaneTagger, PositionTagger
from constrained_dpsg.models.trainable import Trainable
from constrained_dpsg.models.weights import StoredWeights


def generator_class(layout: str, encoding: str) -> type[Trainable]:
    if layout == "compact":
        return CompactGenerator
    if layout == "paper":
        from constrained_dpsg.models.paper import PaperGenerator

        return PaperGenerator
    if layout == "biaffine":
        return BiaffineParser
    if layout == "tagger":
        return PlaneTagger if LABELLINGS[encoding].usual_planes else PositionTagger
    raise InputError(f"unknown layout {layout!r}; choose from {', '.join(LAYOUTS)}")


def blank(spec: ModelSpec, splitter: PieceSplitter) -> Trainable:
    """With uninitialised weights."""
    with no_init_weights():
        generator = generator_class(spec.layout, spec.serialization).from_spec(spec, splitter)
    generator.network.eval()
    return generator


def restored(spec: ModelSpec, splitter: PieceSplitter, weights: StoredWeights) -> Trainable:
    """The file says which weights are shared."""
    generator = blank(spec, splitter)
    network, loaded = generator.network, dict[str, nn.Parameter]()
    for name, old in list(network.named_parameters(remove_duplicate=False)):
        stored = weights.aliases.get(name, name)
        if stored not in loaded:
            loaded[stored] = nn.Parameter(torch.tensor(weights.floats(stored)))
        if loaded[stored].shape != old.shape:
            raise ValueError(f"{name} has the wrong shape")
        owner, _, attribute = name.rpartition(".")
        setattr(network.get_submodule(owner), attribute, loaded[stored])
    pack_linear_layers(network)
    return generator


def stored(generator: Trainable) -> StoredWeights:
    network = generator.network
    names = {parameter: name for name, parameter in network.named_parameters()}  # each once
    every = network.named_parameters(remove_duplicate=False)
    embeddings = generator.frozen_embeddings if generator.spec.embedding_bits else None
    return StoredWeights.of(
        {name: parameter.detach().float().cpu().numpy() for parameter, name in names.items()},
        {name: names[parameter] for name, parameter in every if name != names[parameter]},
        generator.spec.weight_bits,
        [name for parameter, name in names.items() if parameter is embeddings],
    )


def place(generator: Trainable, device: str, precision: str | None) -> None:
    """Only the compact layout parses in bf16."""
    try:
        generator.network.to(device)
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"cannot use the device {device!r}: {error}") from error
    is_compact = isinstance(generator, CompactGenerator)
    if precision == "bf16" and not is_compact:
        raise InputError(f"the {generator.spec.layout} layout parses in fp32 only")
    on_cuda = generator.device.type == "cuda"
    suits_bf16 = is_compact and on_cuda and is_faster_in_bf16(generator.device)
    generator.precision = precision or ("bf16" if suits_bf16 else "fp32")


@contextmanager
def loading_base(name: str) -> Iterator[None]:
    """Words its errors, and quiets the report on the parts that we leave out on purpose."""
    logging = transformers.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, NotImplementedError) as error:
        reason = str(error).strip().partition("\n")[0]
        if (Path(name) / SPEC).exists():
            reason = "it is a trained parser, for --start-from"
        elif name == bilstm.NAME:
            reason = "it has no pretraining and no decoder"
        raise ModelError(f"cannot use {name!r} as a base: {reason}") from error
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
