"""Reading the cells of an Excel workbook, within limits on what it unpacks to."""

import io
import warnings
import zipfile
from pathlib import Path
from typing import Any

from course_lib.encodings import LARGEST_MB, read_users_file
from course_lib.errors import CourseError
from course_lib.progress import progress_bar

MOST_CELLS = 50_000_000  # of a table, with the empty ones that make it a rectangle
Sheet = dict[int, dict[int, Any]]  # the values that are not empty, by line and column


def check_cell_count(name: str, count: int) -> None:
    if count > MOST_CELLS:
        raise CourseError(
            f"{name} spans more than {MOST_CELLS:,} cells, which is the limit: use a part of it, or"
            " delete the cells that lie far outside the table."
        )


def check_unpacked_size(name: str, size: int) -> None:
    if size > LARGEST_MB * 1e6:
        raise CourseError(
            f"{name} unpacks to more than {LARGEST_MB} MB, which is the limit: use a part of it."
        )


def read_sheets(path: Path) -> dict[str, Sheet]:
    """Read every sheet of a workbook. A formula gives the value that was saved with it."""
    from openpyxl import load_workbook

    file = io.BytesIO(read_users_file(path, LARGEST_MB // 10))  # it is compressed, and slow to read
    sheets: dict[str, Sheet] = {}
    cells = characters = 0
    try:
        check_unpacked_size(path.name, sum(p.file_size for p in zipfile.ZipFile(file).infolist()))
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions
            for sheet in load_workbook(file, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # or every row is as wide as the widest
                rows = sheets[sheet.title] = {}
                for line, row in enumerate(progress_bar(path.name, iterable=sheet.values), 1):
                    check_cell_count(path.name, cells := cells + len(row) + 1)
                    if filled := {i: v for i, v in enumerate(row) if v is not None and v != ""}:
                        rows[line] = filled
                        # A text is stored once, however many cells show it.
                        characters += sum(len(v) for v in filled.values() if isinstance(v, str))
                        check_unpacked_size(path.name, characters)
    except CourseError:
        raise
    except Exception as error:  # from zipfile, openpyxl or an XML parser
        raise CourseError(
            f"Cannot read {path.name} as a workbook ({error}): save it again."
        ) from error
    return sheets
