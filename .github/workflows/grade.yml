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
        description: The path of a Canvas or Moodle export, or of a list of students (optional)
      due:
        description: The deadline with its zone, such as 1 March 2027 23:00 Europe/Paris (optional)
      times:
        description: The path of a CSV with the columns student and time (optional)
      penalty_per_day:
        description: Percent of the score for each day or part of one (default from course.toml)
      late_penalty:
        description: Percent of the score, however late the work is (default from course.toml)
      grace:
        description: A grace period, such as 15m (default from course.toml)
      last_day:
        description: Work that is more days late than this scores 0 (default from course.toml)

permissions:
  contents: read

env:
  HOMEWORK: ${{ inputs.homework }}
  SUBMISSIONS: ${{ inputs.submissions }}
  ROSTER: ${{ inputs.roster }}
  DUE: ${{ inputs.due }}
  TIMES: ${{ inputs.times }}
  PENALTY_PER_DAY: ${{ inputs.penalty_per_day }}
  LATE_PENALTY: ${{ inputs.late_penalty }}
  GRACE: ${{ inputs.grace }}
  LAST_DAY: ${{ inputs.last_day }}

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
      - run: >-
          python start.py merge "$HOMEWORK" shards/* --out marks ${ROSTER:+--roster "$ROSTER"}
          ${DUE:+--due "$DUE"} ${TIMES:+--times "$TIMES"}
          ${PENALTY_PER_DAY:+--penalty-per-day "$PENALTY_PER_DAY"}
          ${LATE_PENALTY:+--late-penalty "$LATE_PENALTY"}
          ${GRACE:+--grace "$GRACE"} ${LAST_DAY:+--last-day "$LAST_DAY"}
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: marks
          path: marks
