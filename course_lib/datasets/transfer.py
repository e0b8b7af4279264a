"""Downloading one file with pooch, which keeps it only if its SHA-256 is right."""

from pathlib import Path

import pooch
import requests

from course_lib.errors import CourseError, Unavailable
from course_lib.progress import progress_bar

TIMEOUT = (4, 30)  # seconds to connect, and to wait for more bytes
REMEDY = "try again on another network, or set COURSE_DATA to a copy of the data."


def retrieve(url: str, sha256: str, path: Path) -> None:
    """Download `url` to `path`. Raises Unavailable if the file cannot be reached."""
    pooch.get_logger().setLevel("WARNING")
    name = f"{path.parent.name}/{path.name}"
    try:
        with progress_bar(name, total=1, unit="B", unit_scale=True) as bar:  # pooch sets the total
            downloader = pooch.HTTPDownloader(progressbar=bar, timeout=TIMEOUT)
            pooch.retrieve(url, sha256, path.name, path.parent, downloader=downloader)
    except (ValueError, requests.exceptions.ChunkedEncodingError) as error:
        raise CourseError(
            f"The download of {name} is not the catalogue's file (an error page, or cut short), "
            f"so nothing was kept: {REMEDY}"
        ) from error
    except requests.RequestException as error:
        status = getattr(error.response, "status_code", None)
        cause = f"HTTP status {status}" if status else type(error).__name__
        raise Unavailable(f"{name} could not be downloaded ({cause}): {REMEDY}") from error
    path.chmod(0o644)  # pooch leaves it readable by its owner alone, and a class may share a mirror
