"""From what a class handed in to each student's program and written answers. Nothing runs here."""
