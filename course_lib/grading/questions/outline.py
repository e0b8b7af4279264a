"""What reports need to know of a homework. A results folder keeps a copy."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Item:
    points: float
    by_hand: bool
    title: str
    text: str = ""  # Markdown, as students saw it
    rubric: str = ""


@dataclass(frozen=True)
class Outline:
    name: str
    items: dict[str, Item]
    given_code: list[str] = field(default_factory=list)  # the hand-out's cells
    in_situations: bool = True  # false for an nbgrader assignment

    def points_by_question(self) -> dict[str, float]:
        return {name: item.points for name, item in self.items.items()}

    def points(self) -> float:
        return sum(self.points_by_question().values())

    def written(self) -> dict[str, float]:
        return {name: item.points for name, item in self.items.items() if item.by_hand}
