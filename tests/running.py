"""A run and a walk as the check and the views get them."""

from explorer.inspect.executions import observed, walk_of


def executed(runner, names):
    return observed(runner, names).execution


def walked(runner, names, max_events=2000, start=0):
    return walk_of(observed(runner, names), max_events, start)
