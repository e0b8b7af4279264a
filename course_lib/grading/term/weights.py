"""The syllabus's arithmetic: groups, their weights, and dropping the lowest scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from statistics import fmean

from course_lib.errors import CourseError

LARGEST_WEIGHT = 1e9


@dataclass(frozen=True, eq=False)
class Assessment:
    """A homework, or a column of outside marks."""

    name: str
    points: float
    aliases: Sequence[str] = ()

    def is_named(self, pattern: str) -> bool:
        names = [name.casefold() for name in (self.name, *self.aliases)]
        return any(n == pattern.casefold() or fnmatchcase(n, pattern.casefold()) for n in names)


@dataclass
class Rules:
    """What the options or `course.toml` say about the total."""

    weights: dict[str, float] = field(default_factory=dict)  # by group or assessment
    weights_in_order: list[float] = field(default_factory=list)
    groups: dict[str, list[str]] = field(default_factory=dict)  # names, in which * is any text
    drop_lowest: dict[str, int] = field(default_factory=dict)
    so_far: bool = False  # whether the rules may name work that is still to come


@dataclass(frozen=True, eq=False)
class Group:
    """Assessments that count equally and share a weight. One that stands alone is a group too."""

    name: str
    members: Sequence[Assessment]
    weight: float
    drop_lowest: int = 0

    def dropped(self, shares: Mapping[Assessment, float]) -> list[Assessment]:
        """List the lowest. Excused work has no share and uses up no drop, and one always stays."""
        counted = sorted((each for each in self.members if each in shares), key=shares.__getitem__)
        return counted[:-1][: self.drop_lowest]

    def share(self, shares: Mapping[Assessment, float]) -> float | None:
        """Return the mean share of full marks, or None if all of the group is excused."""
        dropped = self.dropped(shares)
        kept = [shares[each] for each in self.members if each in shares and each not in dropped]
        return fmean(kept) if kept else None


def named(pattern: str, assessments: Sequence[Assessment], rules: Rules) -> list[Assessment]:
    found = [each for each in assessments if each.name == pattern]
    found = found or [each for each in assessments if each.is_named(pattern)]
    if not found and not rules.so_far:
        raise CourseError(
            f"'{pattern}' is none of {', '.join(each.name for each in assessments)}: give its"
            " folder, or its column in --marks with the full marks. Before the term has ended, add"
            " --so-far."
        )
    return found


def groups_of(assessments: Sequence[Assessment], rules: Rules) -> list[Group]:
    """Put every assessment into exactly one group. Without weights, each point weighs the same."""
    if unknown := [name for name in rules.drop_lowest if name not in rules.groups]:
        raise CourseError(f"There is no group '{unknown[0]}' to drop from: name it with --group.")
    if unweighted := [name for name in rules.groups if name not in rules.weights]:
        raise CourseError(f"The group '{unweighted[0]}' has no weight: add {unweighted[0]}=WEIGHT.")
    if rules.weights:
        groups = [named_group(name, assessments, rules) for name in rules.weights]
    else:
        weights = rules.weights_in_order or [each.points for each in assessments]
        if len(weights) != len(assessments):
            raise CourseError(
                f"--weights needs a number for each of {', '.join(a.name for a in assessments)}:"
                " give them in that order, or as NAME=WEIGHT."
            )
        groups = [Group(a.name, [a], w) for a, w in zip(assessments, weights, strict=True)]
    for each in assessments:
        homes = [group.name for group in groups if each in group.members]
        if not homes:
            raise CourseError(
                f"{each.name} has no weight: give it one, even 0, or put it in a group."
            )
        if len(homes) > 1:
            raise CourseError(f"{each.name} counts in both {homes[0]} and {homes[1]}: choose one.")
    groups = [group for group in groups if group.members]
    if not all(0 <= g.weight < LARGEST_WEIGHT for g in groups) or not any(g.weight for g in groups):
        raise CourseError("--weights needs numbers from 0 up, of which one is above 0.")
    return groups


def named_group(name: str, assessments: Sequence[Assessment], rules: Rules) -> Group:
    patterns, drop_lowest = rules.groups.get(name, [name]), rules.drop_lowest.get(name, 0)
    members = list(dict.fromkeys(a for each in patterns for a in named(each, assessments, rules)))
    if name not in rules.groups and len(members) > 1:
        raise CourseError(
            f"'{name}' fits several assessments: name them in a --group, or one by one."
        )
    if drop_lowest >= len(members) and not rules.so_far:
        raise CourseError(f"The group '{name}' has only {len(members)} to drop from: drop fewer.")
    return Group(name, members, rules.weights[name], drop_lowest)
