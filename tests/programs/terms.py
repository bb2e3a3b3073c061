"""The text of an expression, with enough of its dtype to tell which functions NumPy allows on it."""

from dataclasses import dataclass

import numpy as np
import scipy.special

from explorer.language.functions import FUNCTIONS

UNARY = [name for name, function in FUNCTIONS.items() if function.arity == 1 and function.c]
BINARY = [name for name, function in FUNCTIONS.items() if function.arity == 2 and name != "//"]
SLOPE = 0.25


def leaky(v):
    return np.where(v > 0, v, SLOPE * v)


def gated(v, w):
    return leaky(v) * np.tanh(w) + 1


# Functions of the caller's, each with its number of arguments.
OWN = [(leaky, 1), (gated, 2), (lambda v, w: v * w + v, 2), (lambda v: 2 * v * v, 1), (np.arctan, 1), (np.multiply, 2)]
REAL_ONLY = scipy.special.erf, scipy.special.expit


@dataclass
class Term:
    """`sample` is a value that promotes as the term does, so that NumPy can say which functions apply to it."""

    text: str
    sample: object


def spelled(function, args):
    if not FUNCTIONS[function].precedence:
        return f"{function}({', '.join(args)})"
    return f"({f' {function} '.join(args)})" if len(args) == 2 else f"({function.replace('negative', '-')}{args[0]})"


def applied(function, *terms):
    """None if NumPy refuses."""
    if FUNCTIONS[function].numpy in REAL_ONLY and np.iscomplexobj(terms[0].sample):
        return None
    try:
        with np.errstate(all="ignore"):
            samples = [term.sample if FUNCTIONS[function].c else np.real(term.sample) for term in terms]
            dtype = np.asarray(FUNCTIONS[function].numpy(*samples)).dtype
    except (TypeError, ValueError, OverflowError):
        return None
    return Term(spelled(function, [term.text for term in terms]), np.ones(1, "f4" if dtype == "f2" else dtype))
