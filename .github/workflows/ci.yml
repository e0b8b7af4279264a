name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # the released lectures come from the history
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/cache@v6
        with:
          path: ~/.cache/huggingface
          key: checkpoints-${{ hashFiles('data/catalogue.json') }}
      - run: bash .ci/run

  # The grader's jail is for Linux, and its tests skip themselves elsewhere.
  other-systems:
    strategy:
      fail-fast: false
      matrix:
        system: [windows-latest, macos-latest]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python start.py doctor
      - run: python start.py check notebooks/homework/hw1_attention.ipynb || test $? = 1
        shell: bash
      - run: python start.py test

  lectures:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    outputs:
      names: ${{ steps.list.outputs.names }}
    steps:
      - uses: actions/checkout@v6
      - id: list
        run: |
          names=$(basename -s .ipynb notebooks/[0-9][0-9]_*.ipynb | sed 's/.*/"&"/' | paste -sd,)
          echo "names=[$names]" >> "$GITHUB_OUTPUT"

  # Weekly: each lecture at the students' size, on real data, with every claim tested.
  lecture:
    needs: lectures
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        lecture: ${{ fromJSON(needs.lectures.outputs.names) }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python start.py run ${{ matrix.lecture }} --profile laptop --strict --out runs
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: ${{ matrix.lecture }}
          path: runs
