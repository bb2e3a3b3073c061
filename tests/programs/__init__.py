"""Random valid programs from the whole language, each with its operands."""

from programs.knots import Knots
from programs.operands import Case
from programs.schedules import commands, scheduled
from programs.statements import Generator, programs
from programs.wholes import Wholes

__all__ = ["Case", "Generator", "Knots", "Wholes", "commands", "programs", "scheduled"]
