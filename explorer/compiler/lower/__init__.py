"""From a step of the plan to a function of the loop IR."""
