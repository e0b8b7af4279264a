# For a private copy of the course that holds the submissions. Set the secret COURSE_SECRET first.
name: Grade a class

on:
  workflow_dispatch:
    inputs:
      homework:
        description: A name under instructor/, or a path
        required: true
      submissions:
        description: The path of a zip or a folder in this repository
        required: true
      roster:
        description: The path of a Canvas or Moodle export (optional)

permissions:
  contents: read

env:
  HOMEWORK: ${{ inputs.homework }}
  SUBMISSIONS: ${{ inputs.submissions }}
  ROSTER: ${{ inputs.roster }}

jobs:
  shard:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: >-
          python start.py grade "$HOMEWORK" "$SUBMISSIONS" --out shard
          --shard ${{ matrix.shard }}/${{ strategy.job-total }}
        env:
          COURSE_SECRET: ${{ secrets.COURSE_SECRET }}
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: shard-${{ matrix.shard }}
          path: shard

  merge:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/download-artifact@v8
        with:
          pattern: shard-*
          path: shards
      - run: python start.py merge "$HOMEWORK" shards/* --out marks ${ROSTER:+--roster "$ROSTER"}
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: marks
          path: marks
