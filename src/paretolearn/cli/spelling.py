"""The settings that a lower layer's message names, spelled as flags."""

import re

# A message names a setting in backticks, as Python spells it: `missing` or `missing='tbd'`.
_SETTING = re.compile(r"""`(\w+)(?:=('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[^`\s]+))?`""")
# Programs match the advice of a MemoryError, so that has no backticks.
_BARE_LIMIT = re.compile(r"(?<=Lower )max_\w+")
_SAME_NAME = """categorical cost decimal encoding groups header ignore index labels_xml learner
    max_size max_time method missing out overwrite prices refit resume seed separator sheet target
    device dialect dtype max_cycles max_ram table teacher test text tolerance unlabelled
    recording window"""
_OF_DECISIONS = "costs decreasing increasing max_error order_by positive precision recall"
_FLAGS = {name: f"--{name.replace('_', '-')}" for name in f"{_SAME_NAME} {_OF_DECISIONS}".split()}
_FLAGS |= {
    "always_keep": "--keep",
    "data": "DATA",
    "estimator": "--learner",
    "max_bytes": "--max-size",
    "max_features": "--max-size",
    "max_learners": "--max-size",
    "min_features": "--min-columns",
    "monotonic_cst": "--increasing or --decreasing",
    "n_jobs": "--jobs",
    "random_state": "--seed",
    "scoring": "--score",
    "trusted": "--trust",
}


def with_flags(message: str) -> str:
    def spelled(match: re.Match[str]) -> str:
        name, value = match.groups()
        if value == "False" and name == "check":
            return "--no-check"
        if name not in _FLAGS:
            return match[0]
        return _FLAGS[name] if value in (None, "True") else f"{_FLAGS[name]} {value}"

    return _SETTING.sub(spelled, _BARE_LIMIT.sub(r"`\g<0>`", message))
