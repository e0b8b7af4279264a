"""From a master to what students get: hand-outs, their repository, and the checks before it."""
