"""What the lessons share: seeded data, exercises that check themselves, and small aids to measuring and showing."""

from . import data
from .exercises import grade
from .images import show
from .timing import race
from .walks import touched, visits

__all__ = ["data", "grade", "race", "show", "touched", "visits"]
