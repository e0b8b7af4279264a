"""Running a student's program in a kernel of its own, under limits and, on Linux, in a jail."""
