#!/usr/bin/env bash
# Gradescope runs this once, to build the autograder's image.
set -euo pipefail
cd "$(dirname "$0")/course"

python=python3
if ! python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
    python3 -m pip install uv
    python3 -m uv python install 3.11
    python="$(python3 -m uv python find 3.11)"
fi
# COURSE_TORCH=pypi takes torch from pip's own index, for a machine that reaches no other.
if [ "${COURSE_TORCH:-cpu}" = cpu ]; then
    "$python" start.py --torch cpu --version
else
    "$python" start.py --version
fi
