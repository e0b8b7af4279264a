"""The errors that a user can put right."""


class CourseError(Exception):
    """A user's mistake. The message is one line that names the cause and the remedy."""


class Unavailable(CourseError):
    """A data set or checkpoint cannot be had here. Lectures answer this with a stand-in."""
