"""The ways in which rosters, downloads and instructors spell one name."""

import unicodedata

from course_lib.datasets.tables import plain_name


def comparable(name: str) -> str:
    """Drop case, accents and punctuation, as Canvas does: "Müller, Jo" becomes mullerjo."""
    return plain_name(unicodedata.normalize("NFKD", name))


def spellings(*names: str) -> set[str]:
    """Return each name with the family name first and last, and an email without its domain too."""
    found = set()
    for name in (" ".join(each.split()) for each in names):
        family, _, given = name.partition(",")
        first, _, last = name.strip().rpartition(" ")
        reordered = given + family if given else last + first
        found |= {name, name.partition("@")[0], name if name[-1:].isdecimal() else reordered}
    return set(map(comparable, found)) - {""}


def alike(one: str, other: str) -> bool:
    """Tell whether one name holds the other, which is enough to confirm a match by number."""
    words = [set(map(comparable, name.replace(",", " ").split())) for name in (one, other)]
    held = any(a in b or b in a for a in spellings(one) for b in spellings(other))
    return held or words[0] <= words[1] or words[1] <= words[0]
