"""What a results folder remembers from one run to the next."""

import csv
import json
from dataclasses import asdict, dataclass, field, fields, replace
from datetime import datetime, timedelta, tzinfo
from pathlib import Path
from zoneinfo import ZoneInfo

from course_lib.errors import CourseError, check_format
from course_lib.files import write_atomically
from course_lib.grading.store.records import load_all
from course_lib.grading.store.times import parse_time
from course_lib.spreadsheets import from_text

FORMAT = 2
FILE = "settings.json"
COPIED = ("roster", "groups", "times")  # into the folder, since a download is soon deleted


@dataclass(frozen=True)
class Policy:
    """Whatever is None is as the folder remembers it."""

    roster: Path | None = None
    column: str | None = None  # the roster's column for this homework
    due: datetime | None = None
    late_penalty: float | None = None  # percent of the score
    encoding: str | None = None  # of the roster and the sheets
    groups: Path | None = None
    times: Path | None = None  # the instructor's table of when work was handed in
    zone: str | None = None  # of the deadline, if that named one such as Europe/Paris
    penalty_per_day: float | None = None  # percent of the score
    grace_minutes: float | None = None
    last_day: int | None = None  # work that is more days late than this scores 0

    def file_names(self) -> list[str]:
        return [path.name for path in (self.roster, self.groups, self.times) if path]

    def needs_times(self) -> bool:
        """Tell whether the penalty depends on how late the work is."""
        has_grace = self.grace_minutes and self.late_penalty
        return bool(self.penalty_per_day or has_grace) or self.last_day is not None

    def time_zone(self) -> tzinfo | None:
        """Return the deadline's time zone, or None for this machine's."""
        if self.zone:
            return ZoneInfo(self.zone)
        if self.due and self.due.utcoffset() != self.due.astimezone().utcoffset():
            return self.due.tzinfo
        return None

    def over(self, remembered: "Policy") -> "Policy":
        given = {f.name: getattr(self, f.name) for f in fields(self)}
        if self.roster:  # a new file may be in another encoding
            remembered = replace(remembered, encoding=None)
        if self.due:
            remembered = replace(remembered, zone=None)
        if (self.late_penalty, self.penalty_per_day) != (None, None):  # never both by accident
            remembered = replace(remembered, late_penalty=None, penalty_per_day=None)
        return replace(remembered, **{k: v for k, v in given.items() if v is not None})

    def describe(self) -> str:
        parts = [
            self.roster and f"roster {self.roster.name}",
            self.groups and f"groups {self.groups.name}",
            self.times and f"times {self.times.name}",
            self.due and f"due {self.due:%Y-%m-%d %H:%M %z}",
            self.late_penalty and f"late penalty {self.late_penalty:g}%",
            self.penalty_per_day and f"penalty per day {self.penalty_per_day:g}%",
            self.grace_minutes and f"grace {self.grace_minutes:g} minutes",
            self.last_day is not None and f"last day {self.last_day}",
        ]
        return ", ".join(str(part) for part in parts if part)


@dataclass
class Settings:
    policy: Policy = field(default_factory=Policy)
    typed_for: dict[str, str] = field(default_factory=dict)  # the work behind each override
    checksums: dict[str, str] = field(default_factory=dict)  # of sheets, as we wrote them


def load(out: Path, homework: str) -> Settings:
    path = out / FILE
    if not path.exists():
        return Settings(recover_policy(out, homework))
    try:
        stored = json.loads(path.read_bytes())
        check_format(stored.pop("format"), FORMAT, path)
        policy = stored["policy"]
        policy |= {name: policy.get(name) and out / policy[name] for name in COPIED}
        policy["due"] = policy["due"] and datetime.fromisoformat(policy["due"])
        return Settings(**stored | {"policy": Policy(**policy)})
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise CourseError(
            f"{path} is damaged: delete it, and give the roster and the penalty again."
        ) from error


def save(settings: Settings, out: Path) -> None:
    policy = asdict(settings.policy)
    policy["due"] = policy["due"] and policy["due"].isoformat()
    for name in (name for name in COPIED if policy[name]):
        copy = out / "settings" / name / policy[name].name
        if policy[name].resolve() != copy.resolve():
            write_atomically(copy, policy[name].read_bytes())
        policy[name] = copy.relative_to(out).as_posix()
    content = {"format": FORMAT} | asdict(settings) | {"policy": policy}
    write_atomically(out / FILE, json.dumps(content, indent=1))


def keep_recovered(out: Path, homework: str) -> list[str]:
    """Store a first release's settings, before the files that show them go. Return a warning."""
    if (out / FILE).exists() or not (out / "gradebook.csv").exists():
        return []
    recovered = Settings(recover_policy(out, homework))
    save(recovered, out)
    found = recovered.policy.describe()
    return [f"This folder stored no settings. Its old files suggest: {found}."] if found else []


def recover_policy(out: Path, homework: str) -> Policy:
    """Work out the settings of a first release's folder from its gradebook and its upload file."""
    if not (out / "gradebook.csv").exists():
        return Policy()
    with open(out / "gradebook.csv", encoding="utf-8-sig", errors="replace", newline="") as file:
        late = [row for row in csv.DictReader(file) if row.get("late") == "yes"]
    try:
        losses = [(float(row["penalty"]), float(row["score"])) for row in late if row["penalty"]]
        records, students = load_all(out, homework), [from_text(row["student"]) for row in late]
    except (ValueError, KeyError, TypeError):
        return Policy()
    lost, kept = max(losses, default=(0, 1))
    candidates = [round(100 * lost / (lost + kept), digits) for digits in (0, 1, 2)]
    fitting = (p for p in candidates if all(round((a + b) * p / 100, 2) == a for a, b in losses))
    times = [records[s].handed_in_at for s in students if s in records]
    first_late = min((parse_time(time) for time in times if time), default=None)
    return Policy(
        roster=out / "upload.csv" if (out / "upload.csv").exists() else None,
        due=first_late and first_late - timedelta(seconds=1),
        late_penalty=next(fitting, candidates[-1]) or None,
    )
