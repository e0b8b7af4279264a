"""An audit's result as text."""

from collections.abc import Iterator

from course_lib.grading.audit.auditing import Audit
from course_lib.grading.audit.mutants import Mutant
from course_lib.grading.audit.workers import Fate


def describe(mutant: Mutant) -> Iterator[str]:
    yield f"{mutant.snippet.question}: {mutant.kind}"
    yield from (f"    {line}" for line in mutant.diff())


def report_lines(audit: Audit) -> Iterator[str]:
    """List the accepted changes, then the wrong answers with full marks, and then the counts."""
    survivors, accepted = audit.survivors(), audit.accepted()
    if accepted:
        yield "Accepted by the author:\n"
    for mutant, reason in accepted:
        yield from describe(mutant)
        yield f"    Reason: {reason}\n"
    for entry in audit.unused_acceptances():
        yield f"This accepted change no longer keeps full marks, so it can be deleted: {entry}"
    if survivors:
        yield "These changed solutions keep full marks:\n"
    for mutant in survivors:
        yield from describe(mutant)
        yield ""
    if audit.subject.left_out:
        yield f"Not audited: {', '.join(audit.subject.left_out)}."
    stopped = sum(fate is Fate.STOPPED for _, fate in audit.fates)
    caught = len(audit.fates) - len(survivors) - len(accepted)
    yield (
        f"{audit.subject.name}: {len(audit.fates)} changes tried, {caught} caught"
        f"{f' ({stopped} hung or crashed)' if stopped else ''}, {len(accepted)} accepted,"
        f" {len(survivors)} with full marks."
    )
    if survivors:
        yield "Add a case that catches each one, or accept it if it is right: see docs/audit.md."
