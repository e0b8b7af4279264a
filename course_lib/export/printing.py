"""A deck or an exam as a PDF, printed by the Chromium, Chrome or Edge of this machine."""

import os
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from course_lib.errors import CourseError

BROWSERS = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    r"C:\Program Files\Google\Chrome\Application\chrome.exe",
    r"C:\Program Files (x86)\Microsoft\Edge\Application\msedge.exe",
)


def find_browser() -> str | None:
    if named := os.environ.get("COURSE_BROWSER"):
        if not shutil.which(named):
            raise CourseError(f"COURSE_BROWSER names '{named}', which is no program: correct it.")
        return named
    return next(filter(None, map(shutil.which, BROWSERS)), None)


def print_page(browser: str, page: Path) -> bool:
    """Writes the PDF beside the page, and says whether that worked."""
    pdf = page.with_suffix(".pdf")
    options = ["--headless", "--disable-gpu", "--disable-background-networking"]
    options += ["--no-pdf-header-footer", "--virtual-time-budget=20000", f"--print-to-pdf={pdf}"]
    options += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)  # in a container
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile,
        suppress(subprocess.TimeoutExpired),
    ):
        command = [browser, *options, f"--user-data-dir={profile}", f"{page.as_uri()}?print"]
        subprocess.run(command, capture_output=True, timeout=300)
    return pdf.is_file()
