"""The files of a results folder, and the readers of their older formats."""
