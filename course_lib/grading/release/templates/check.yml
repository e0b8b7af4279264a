# Practice only: marks come from your instructor's own run, on other inputs.
name: Visible checks

on: [push, workflow_dispatch]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/cache/restore@v6  # the data sets and checkpoints that homework needs
        id: resources
        with:
          path: |
            ~/.cache/transformers-course
            ~/.cache/huggingface/hub
          key: resources-${{ hashFiles('notebooks/homework/**') }}
          restore-keys: resources-
      - name: Check each homework that you have committed under work/homework
        run: |
          status=0
          for handout in notebooks/homework/*.ipynb notebooks/homework/*/*.ipynb; do
            [ -f "$handout" ] || continue
            mine="work/${handout#notebooks/}"
            if [ -f "$mine" ] && ! cmp -s "$mine" "$handout"; then
              python start.py check "$mine" || status=1
            else
              echo "::notice::$mine is not started, or not committed."
            fi
          done
          exit "$status"
      - uses: actions/cache/save@v6  # also when a check fails, as it does until the work is done
        if: ${{ !cancelled() && steps.resources.outputs.cache-hit != 'true' }}
        with:
          path: |
            ~/.cache/transformers-course
            ~/.cache/huggingface/hub
          key: ${{ steps.resources.outputs.cache-primary-key }}
