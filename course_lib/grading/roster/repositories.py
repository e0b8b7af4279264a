"""Whose work a cloned repository is, from a name such as hw1-alice."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from course_lib.grading.roster.members import Member, Roster
from course_lib.grading.roster.names import comparable


def splits(name: str) -> list[tuple[str, str]]:
    """List each way to read a name as an assignment's prefix and an owner."""
    name = name.casefold()
    return [(name[: at.start()], name[at.end() :]) for at in re.finditer("[-_]", name)]


def own_prefixes(homework: str) -> set[str]:
    return {comparable(homework), comparable(homework.split("_")[0])}


def without_homework(name: str, homework: str) -> str:
    """Drop the homework's own name from the beginning of a repository's name."""
    owners = [
        owner for prefix, owner in splits(name) if comparable(prefix) in own_prefixes(homework)
    ]
    return owners[-1] if owners else name


def members_by_login(roster: Roster) -> dict[str, set[Member]]:
    """Index the students by login. The login of a student who has a GitHub name counts last."""
    strong: dict[str, set[Member]] = defaultdict(set)
    weak: dict[str, set[Member]] = defaultdict(set)
    for member in roster.members:
        for login in filter(None, [member.name, *member.aliases]):
            (weak if member.github else strong)[login.casefold().partition("@")[0]].add(member)
        if member.github:
            strong[member.github.casefold()].add(member)
    return weak | strong


def owners_named(names: Iterable[str], roster: Roster, homework: str) -> dict[str, str]:
    """Return what follows the class's one prefix in each repository's name.

    A login may hold hyphens, so the prefix is never guessed from one name: hw1-mary-jane is not
    Jane's. It is the homework's own name, or else one that the logins of several students follow.
    """
    readings = {name: dict(splits(name)) for name in names}
    logins, groups = members_by_login(roster), {comparable(m.group) for m in roster.members} - {""}
    votes = Counter(
        prefix
        for reading in readings.values()
        for prefix, owner in reading.items()
        if owner in logins or comparable(owner) in groups
    )
    own = [prefix for prefix in votes if comparable(prefix) in own_prefixes(homework)]
    # An assignment's prefix begins most of the names, and a common given name does not.
    shared = [
        prefix
        for prefix, count in votes.items()
        if count > 1 and 2 * sum(prefix in each for each in readings.values()) > len(readings)
    ]
    best = max(own + shared, key=lambda prefix: (votes[prefix], -len(prefix)), default=None)
    return {name: reading[best] for name, reading in readings.items() if best and best in reading}
