"""The three sizes at which a lecture runs, with the seconds that one cell may take in each."""

from course_lib.errors import CourseError

CELL_SECONDS = {"smoke": 600, "laptop": 1800, "full": 7 * 24 * 3600}
PROFILES = tuple(CELL_SECONDS)


def check_profile(profile: str) -> None:
    if profile not in PROFILES:
        raise CourseError(f"There is no profile '{profile}': choose {', '.join(PROFILES)}.")
