"""Writes the two CSV files. Their words and sentences were made up for this example."""

import csv
import random
from pathlib import Path

WORDS = {
    "food": "bread cheese soup rice pizza salad cake pasta butter chocolate sandwich honey tomato"
    " sauce cookies beef sugar bacon dessert potatoes",
    "sport": "football tennis hockey golf basketball rugby cricket baseball boxing soccer"
    " volleyball wrestling cycling swimming athletics skiing rowing badminton softball handball",
    "music": "piano guitar jazz violin opera drums orchestra choir trumpet melody symphony flute"
    " saxophone songs blues cello concerto chorus harp vocals",
    "animals": "dogs horses birds wolves lions monkeys rabbits snakes tigers elephants bears deer"
    " whales frogs insects cats mice sharks goats owls",
}
FRAMES = (
    "we talked about {} and {} all evening",
    "she wrote a book on {} and {}",
    "my brother likes {} more than {}",
    "the article compares {} with {}",
    "he knows little about {} or {}",
    "there was a question about {} and one about {}",
)


def write(name: str, part: slice, count: int, rng: random.Random) -> None:
    with open(Path(__file__).with_name(name), "w", encoding="utf-8", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["text", "topic"])
        for topic in rng.choices(list(WORDS), k=count):
            words = rng.sample(WORDS[topic].split()[part], 2)
            table.writerow([rng.choice(FRAMES).format(*words), topic])


if __name__ == "__main__":
    rng = random.Random(0)
    write("sentences.csv", slice(0, 12), 400, rng)
    write("held_out.csv", slice(12, 20), 400, rng)  # with words that students never see
