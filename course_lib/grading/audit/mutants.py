"""Making the mutants of a snippet: copies that differ from it by one small change."""

import difflib
import re
import textwrap
from dataclasses import dataclass

from course_lib.grading.audit import general_changes, tensor_changes
from course_lib.grading.audit.argument_changes import argument_edits
from course_lib.grading.audit.edits import Code, Kind, structure
from course_lib.grading.audit.observing import Observations
from course_lib.grading.audit.subject import Snippet

ACCEPTING_COMMENT = re.compile(r"# audit: accept\b[ ,:]*(\S.*)")


@dataclass(frozen=True)
class Mutant:
    index: int  # of its snippet
    snippet: Snippet
    kind: Kind
    source: str

    def diff(self) -> list[str]:
        """Return the lines that were removed and added, each after its sign."""
        old, new = self.snippet.source.split("\n"), self.source.split("\n")
        changes = list(difflib.unified_diff(old, new, n=0, lineterm=""))[2:]
        lines = [line for line in changes if not line.startswith("@@")]
        code = textwrap.dedent("\n".join(line[1:] for line in lines)).split("\n")
        return [f"{line[0]} {text}" for line, text in zip(lines, code, strict=True)]

    def acceptance(self) -> tuple[str, str] | None:
        """Return the entry by which the author accepts this change, and its reason."""
        diff = self.diff()
        removed, added = ("\n".join(d[2:] for d in diff if d[0] == sign) for sign in "-+")
        for piece, reason in self.snippet.accepted.items():
            if piece == self.kind or (piece in added and piece not in removed):
                return piece, reason
        comment = ACCEPTING_COMMENT.search(removed)
        return (comment[0], comment[1]) if comment else None


def mutants_of(index: int, snippet: Snippet, seen: Observations) -> list[Mutant]:
    """Make each valid mutant of a snippet once."""
    code = Code(snippet, seen)
    edits = list(argument_edits(code))
    for node in code.nodes():
        for change in (*tensor_changes.CHANGES, *general_changes.CHANGES):
            edits += change(code, node)
    known, mutants = {None, structure(snippet.source)}, []
    for edit in edits:
        if (tree := structure(edit.source)) not in known:
            known.add(tree)
            mutants.append(Mutant(index, snippet, edit.kind, edit.source))
    return mutants
