"""The lectures' recipes, one for each task. `course train` runs them outside the notebooks."""
