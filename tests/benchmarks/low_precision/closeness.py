"""How far a contender's results are from eager's, and how far they may be."""

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float32]

# These only tell a broken contender from a working one; the tables judge quality.
GREATEST_DIVERGENCE = {
    "f32": 1e-6,
    "F16": 1e-3,
    "bf16": 0.02,
    "int8": 0.05,
    "Q8_0": 0.05,
    "int4": 1.0,
    "Q4_0": 1.0,
}
LEAST_COSINE = {"f32": 0.9999, "int8": 0.9, "int8-dynamic": 0.8, "ort": 0.8, "openvino": 0.8}


def _log_softmax(logits: Floats) -> NDArray[np.float64]:
    shifted = logits.astype(np.float64) - logits.max()
    result: NDArray[np.float64] = shifted - np.log(np.exp(shifted).sum())
    return result


def divergence(expected: Floats, actual: Floats) -> float:
    """Kullback and Leibler's, in nats, between the distributions of two rows of logits."""
    p, q = _log_softmax(expected), _log_softmax(actual)
    return float((np.exp(p) * (p - q)).sum())


def mean_cosine(expected: Floats, actual: Floats) -> float:
    """Between vectors along the last axis."""
    norms = np.linalg.norm(expected, axis=-1) * np.linalg.norm(actual, axis=-1)
    return float(((expected * actual).sum(-1) / norms).mean())


def check_divergence(form: str, value: float) -> float:
    if not value <= GREATEST_DIVERGENCE[form]:
        raise SystemExit(f"{form} is broken: its divergence from eager is {value:.3g}")
    return value


def check_cosine(form: str, value: float) -> float:
    if not value >= LEAST_COSINE[form]:
        raise SystemExit(f"{form} is broken: its cosine with eager is {value:.3g}")
    return value
