#!/usr/bin/env bash
# Gradescope runs this for each submission, as /autograder/run_autograder.
set -uo pipefail
root="$(cd "$(dirname "$0")" && pwd)"
root="${root%/source}"
mkdir -p "$root/results"
echo '{"score": 0, "output": "The grader did not finish. This is not a zero: tell your instructor."}' \
    > "$root/results/results.json"
cd -P "$root/source/course" && .venv/bin/python -m course_lib.grading.gradescope "$root"
