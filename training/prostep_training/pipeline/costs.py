"""The arithmetic of an estimate: from a model's size, a count of tokens and a machine to seconds and bytes."""

from dataclasses import dataclass

from prostep_training.trainers.sizing import Machine, ModelSize

_EFFICIENCY = 0.5
"""The share of a plain matrix product's speed that a whole model is assumed to reach."""
_INT8_SPEEDUP = 5
"""Of the fast runtime over transformers, from `one_shot` against the plain script in the `speed` benchmark."""
_INT8_THREADS = 8
"""The most that the fast runtime uses."""
_T5_BATCH = 16
_LAYER_SECONDS = 0.001
"""The least that a pass through one layer is assumed to take on transformers, where Python starts each kernel."""
_PROCESS_BYTES = 1.5e9
"""The libraries and their buffers, or a GPU's context and cache."""
_SLACK = 2
"""Training is assumed to need twice the activations that it keeps, for their gradients and the allocator's gaps."""


@dataclass(frozen=True)
class Estimate:
    """What some work costs. Two that are added are of models that are loaded together."""

    seconds: float = 0
    memory: float = 0
    disk: float = 0

    def __add__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.seconds + other.seconds, self.memory + other.memory, self.disk + other.disk)


@dataclass(frozen=True)
class Tokens:
    """The tokens of one call or one training row."""

    read: float
    written: float

    @property
    def total(self) -> float:
        return self.read + self.written


PROCESS = Estimate(memory=_PROCESS_BYTES)


def inference(model: ModelSize, calls: float, tokens: Tokens, machine: Machine) -> Estimate:
    """Return the cost of some calls, at two operations for each active weight and token.

    A T5's calls are batched. A causal model's are not, so it reads all its weights for each token that it writes.
    """
    if not model.causal:
        plain = 2 * model.active * tokens.total / (machine.flops * _EFFICIENCY)
        if machine.int8:
            return Estimate(calls * plain / _INT8_SPEEDUP * max(1, machine.threads / _INT8_THREADS), model.parameters)
        least = tokens.written * model.layers * _LAYER_SECONDS / _T5_BATCH
        return Estimate(calls * max(plain, least), 4 * model.parameters)
    speed = (machine.training_flops if machine.gpu else machine.flops) * _EFFICIENCY
    weights = model.parameters * machine.causal_bytes
    per_token = max(weights / machine.bandwidth, model.layers * _LAYER_SECONDS)
    return Estimate(calls * (2 * model.active * tokens.read / speed + tokens.written * per_token), weights)


def training(
    model: ModelSize, rows: float, tokens: Tokens, machine: Machine, *, at_once: int, rank: int, reference: bool = False
) -> Estimate:
    """Return the cost of LoRA training on some rows, of which `at_once` go through the model together.

    The base gets no gradient, so the backward pass costs what the forward one does. A GPU's activation checkpointing
    adds a pass, and so does a `reference` policy.
    """
    passes = 2 + machine.gpu + reference
    arithmetic = tokens.total * 2 * model.active / (machine.training_flops * _EFFICIENCY)
    seconds = rows * passes * max(arithmetic, model.layers * _LAYER_SECONDS / at_once)
    size, adapter = machine.causal_bytes if model.causal else 4, rank * model.widths
    kept = model.kept * (1 / model.layers + 1 / 16 if machine.gpu else 1)  # one layer's values, and each layer's input
    activations = at_once * (tokens.total * kept * size + tokens.written * model.vocabulary * 4)
    memory = model.parameters * size + 16 * adapter + _SLACK * activations  # float32 weight, gradient and two moments
    converted = model.parameters if machine.int8 and not model.causal else 0
    return Estimate(seconds, memory, (2 + 2 * 12) * adapter + converted)  # in float16, and two checkpoints
