"""The units in column names. They are compared and shown, and never converted."""

import re
import unicodedata

# At the end of a name: "x (cm)", "x [cm]", "x / cm", "k (W/(m K))".
_IN_NAME = re.compile(r"(?:\(((?:[^()]|\([^()]*\))*)\)|\[([^\[\]]*)\]|\s/\s*(\S+))\s*$")
# What says how wide an error bar is, and not in which unit.
_COVERAGE = re.compile(
    r"(?i)±|\+/?-|\b\d?[ -]?(σ|sigma|s\.?d\.?|std|s\.?e\.?m?|stat|syst?|abs|rms)(?!\w)"
    r"|\b[kn] ?= ?\d+|\b(68|9[059]) ?%( ?CI)?"
)


def unit_in(name: str) -> str:
    """The unit at the end of a name, or nothing."""
    found = _IN_NAME.search(name[-200:])
    return next(filter(None, found.groups()), "").strip() if found and found.start() else ""


def without_unit(name: str) -> str:
    return name[:-200] + _IN_NAME.sub("", name[-200:]).rstrip()


def conflict(first: str, second: str) -> bool:
    """Whether both are given, and differ in more than spelling. mV is not MV."""
    ours, theirs = _plain(first), _plain(second)
    return bool(ours and theirs and ours != theirs)


def _plain(unit: str) -> str:
    unit = _COVERAGE.sub("", unicodedata.normalize("NFKC", unit))
    return re.sub(r"[\s^*·,]", "", unit).replace("μ", "u").replace("−", "-").replace("°", "deg")
