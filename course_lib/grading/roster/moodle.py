"""Moodle's grading worksheet, whose headers and statuses are in the course's language."""

import re
from datetime import timedelta

from course_lib.datasets.tables import Table, plain_name
from course_lib.errors import CourseError
from course_lib.grading.result import Platform
from course_lib.grading.roster.members import Member, Roster, as_number, cell

IDENTIFIER = ("Identifier", "Identifiant", "Identificador", "Identificativo")
ID_NUMBER = ("ID number", "ID-Nummer", "Matrikelnummer", "Numéro d'identification")
STATUS = ("Status", "Statut", "Estado", "Stato")
GROUP = ("Group", "Gruppe", "Groupe", "Grupo", "Gruppo", "Groep")
GRADE = ("Grade", "Bewertung", "Note", "Calificación", "Valutazione", "Nota", "Cijfer")
COMMENT = (
    "Feedback comments",
    "Feedback als Kommentar",
    "Feedback par commentaires",
    "Comentarios de retroalimentación",
)
# The words for late work and for a draft, by the name of the grade's column in that language.
STATUS_WORDS = {
    "Grade": (r"\blate\b", r"\bdraft\b"),
    "Bewertung": ("zu spät|verspätet", "entwurf"),
    "Note": ("en retard", "brouillon"),
}
HANDED_IN = (
    "Last modified (submission)",
    "Zuletzt geändert (Abgabe)",
    "Dernière modification (travail remis)",
)
EXTENSION = re.compile("extension|verlänger|prolongation")
UNITS = {
    r"years?|jahre?|ans?|années?": timedelta(days=365),
    r"days?|tagen?|tag|jours?": timedelta(days=1),
    r"hours?|stunden?|heures?|h": timedelta(hours=1),
    r"min\w*": timedelta(minutes=1),
    r"se[ck]\w*|s": timedelta(seconds=1),
}
MONTHS = {  # in German and in French
    "January": "januar|janvier",
    "February": "februar|février",
    "March": "märz|mars",
    "April": "april|avril",
    "May": "mai",
    "June": "juni|juin",
    "July": "juli|juillet",
    "August": "august|août",
    "September": "september|septembre",
    "October": "oktober|octobre",
    "November": "november|novembre",
    "December": "dezember|décembre",
}
PARTICIPANT = re.compile(r"(\D{3,}?) ?(\d+)")
FEWEST_COLUMNS = 7


def is_moodle(table: Table) -> bool:
    """Recognise a worksheet by its first column, which is "Participant 12" in some language."""
    found = [PARTICIPANT.fullmatch(row.cells[0]) for row in table.rows[1:]]
    words = {match[1] for match in found if match}
    if len(words) != 1 or found.count(None) > len(found) / 2 or len(table.header) < 3:
        return False
    word, header = words.pop(), plain_name(table.header[0])
    is_a_login = word.isascii() and (word.islower() or word.isupper())
    has_its_columns = table.column(*GRADE) is not None or len(table.header) >= FEWEST_COLUMNS
    if is_a_login or header in ("student", "login", "username", "name"):
        return False
    return has_its_columns or header in map(plain_name, IDENTIFIER)


def delay_in(status: str, word_for_late: str) -> timedelta | None:
    """Read how late a status such as "Submitted for grading - 2 days 3 hours late" says work is."""
    part = next((each for each in status.split(" - ") if re.search(word_for_late, each)), "")
    lengths = [
        next((int(n) * length for unit, length in UNITS.items() if re.fullmatch(unit, word)), None)
        for n, word in re.findall(r"(\d{1,4})\s*(\w+)", part)
    ]
    return None if None in lengths else sum(filter(None, lengths), timedelta()) or None


def with_english_month(text: str) -> str:
    """Rewrite a time such as "Montag, 1. März 2027, 23:10" as "1 March 2027, 23:10"."""
    text = " ".join(text.split())
    for english, words in MONTHS.items():
        if found := re.fullmatch(rf"\D*(\d\d?)\.? (?:{words})( .*)", text, re.IGNORECASE):
            return f"{found[1]} {english}{found[2]}"
    return text


def read_moodle(table: Table, column: str | None) -> Roster:
    """Read the participants, with their lateness and their groups, from Moodle's worksheet."""
    grade_at = table.named_column(column) if column else table.column(*GRADE)
    if grade_at is None:
        raise CourseError(
            f"{table.name} has no column named Grade: choose with --column from"
            f" {', '.join(table.header)}."
        )
    maximum_at = table.column("Maximum Grade", "Scale") or grade_at + 1
    if table.column("Scale") is not None or "\n" in cell(table.rows[1], maximum_at):
        raise CourseError(
            f"{table.name} grades on a scale, and Moodle would discard our numbers: set the"
            " assignment's grade type to Point, and download the worksheet again."
        )
    roster = Roster(table, [], Platform.MOODLE, grade_at, table.column(*COMMENT))
    maxima = (as_number(cell(row, maximum_at)) for row in table.rows[1:])
    roster.maximum, status_at = next(filter(None, maxima), None), table.column(*STATUS)
    words = STATUS_WORDS.get(table.header[table.column(*STATUS_WORDS) or 0].capitalize())
    if words is None or status_at is None:
        roster.warnings.append(
            f"Lateness and drafts cannot be read from {table.name}, so nobody counts as late:"
            " download it in English, French or German, with its Status column."
        )
    for row in table.rows[1:]:
        match = PARTICIPANT.fullmatch(row.cells[0])
        if match is None:
            raise table.fault(row, "this row is no participant's. Delete it.")
        word, number = match.groups()
        if status_at == 1:  # blind marking leaves out the names
            member = Member(row, word, number, full_name=row.cells[0])
        else:
            emails = [text for text in row.cells[2:grade_at] if "@" in text]
            id_number = cell(row, table.column(*ID_NUMBER))
            member = Member(row, cell(row, 1), number, [row.cells[0], *emails, id_number])
        status, member.group = cell(row, status_at).casefold(), cell(row, table.column(*GROUP))
        if words and status:
            member.late, member.draft = (bool(re.search(each, status)) for each in words)
            member.delay = delay_in(status, words[0])
            member.has_extension = bool(EXTENSION.search(status))
        member.handed_in = with_english_month(cell(row, table.column(*HANDED_IN)))
        roster.members.append(member)
    changeable_at = table.column("Grade can be changed")
    if locked := [m.label for m in roster.members if cell(m.row, changeable_at) == "No"]:
        roster.warnings.append(f"Moodle will not change the locked grades of {', '.join(locked)}.")
    return roster
