"""Makes a whole call as `run` does, but on a tape that measures, and accounts for what comes before the tape too."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import scipy.sparse as sp

from explorer.inspect import intake
from explorer.inspect.profile import labels
from explorer.inspect.profile.accounts import OURS, TAKING, Accounts, Spent
from explorer.inspect.profile.labels import Label
from explorer.inspect.profile.tapes import Rewriter
from explorer.language import syntax
from explorer.runtime.executable import Executable
from explorer.runtime.prepared import Options
from explorer.runtime.program.compiled import Compiled
from explorer.runtime.program.moves import Moved
from explorer.runtime.program.nodes import Settings
from explorer.runtime.runner import Runner
from explorer.storage.operands import Holder
from explorer.storage.packed import Operand, Packed

_LARGE = 1 << 20  # bytes, which take longer to allocate than a call takes to start


class Meter(Accounts):
    def __init__(self, runner: Runner, counts: bool) -> None:
        super().__init__(counts)
        self.runner, settings = runner, replace(runner.settings, alone=self._alone)
        self.executable = _Metered(runner.program.body, runner.main.outputs, settings, self)

    def call(self, names: Mapping[str, Any]) -> dict[Label, Spent]:
        for array in (*self.accounts.values(), *self.busy.values(), self.threads, self.last):
            array[...] = 0
        self.forget_counts()
        self.mark((labels.FIXED,))
        self.mark(TAKING)
        operands = self.runner.operands(names, self._taken)
        self.runner.complete(self.executable.run(operands)[1])
        del operands
        return self.stopped()

    def _taken(self, name: str, given: Any, made: Any, directed: bool) -> None:
        """Only now is it known what the time since the last operand went on."""
        self.mark(OURS)
        seconds, self.accounts[TAKING][:] = self.accounts[TAKING].copy(), 0
        label = labels.FIXED
        if own := intake.copied(self.runner, name, given, made, directed):
            self.bytes[label := Label("conversion", own.text, name)] = own.bytes
        elif not directed:
            label = _in_place(name, given, made)
        account = self.accounts[label,]
        account[:] = account[0] + seconds[0], account[1] + 1, account[2] or seconds[2]
        self.mark(TAKING)

    def _alone(self, statement: syntax.Statement, options: Options) -> Callable[[dict[str, Operand]], Operand]:
        settings = Settings({statement: options}, options.target, self._alone, views=False)
        executable = _Metered((statement,), {statement.target.name}, settings, self, labels.late(statement))
        return lambda operands: executable.run(operands)[1][statement.target.name]


def _in_place(name: str, given: Any, made: Any) -> Label:
    """What the time goes on where an operand is taken without a copy."""
    if isinstance(made, Packed) and made.checked and getattr(given, "format", None) == "coo":
        return labels.validation(name)
    if intake.arrays_of(made) and not isinstance(given, np.ndarray | Holder | tuple) and not sp.issparse(given):
        return labels.taking(name, given)
    return labels.FIXED


class _Metered(Executable):
    def __init__(
        self, body: tuple[syntax.Item, ...], outputs: Any, settings: Settings, meter: Meter, own: Label = labels.FIXED
    ) -> None:
        super().__init__(body, outputs, settings)
        self.meter, self.own, self.copies = meter, own, WeakKeyDictionary[Compiled, Compiled]()
        self.finding = own  # what the search for its tape counts as

    def found(self, operands: Mapping[str, Any], moving: bool) -> tuple[Compiled, Moved]:
        self.meter.mark((self.finding,))
        plain, moved = super().found(operands, moving)
        if plain not in self.copies:
            self.meter.mark(OURS)
            arrays = [name for name in plain.program.inspected if intake.arrays_of(operands[name])]
            self.finding = labels.planning(arrays) if arrays and self.own is labels.FIXED else self.own
            self.copies[plain] = metered = copy.copy(plain)
            metered.tape, metered.warnings = Rewriter(self.meter, plain).tape(self.own), []
            self.meter.mark((self.own,))
        if sum(intake.size_of(cell.like) for cell in plain.tape.made) >= _LARGE:
            self.meter.mark((labels.ALLOCATED,))
        return self.copies[plain], moved

    def check(self, operands: dict[str, Operand]) -> None:
        """The run has found a matrix out of order, and starts again."""
        for name, value in operands.items():
            if isinstance(value, Packed) and not value.checked:
                self.meter.mark(OURS)
                label, found = labels.validation(name), intake.sorting(name, value)
                if intake.is_unsorted(value):
                    self.meter.bytes[label := Label("conversion", found.text, name)] = found.bytes
                self.meter.mark((label,))
                super().check(one := {name: operands[name]})
                operands[name] = one[name]
        if self.own is labels.FIXED:
            self.meter.forget_counts()
            for key, account in self.meter.accounts.items():  # Their time stays, but their place is after the sort.
                account[1] *= not any(label.step or label is labels.ALLOCATED for label in key)
