"""Class lists from Canvas, Moodle or a plain file, and which student each submission is from."""
