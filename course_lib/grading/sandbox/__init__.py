"""Running a student's code in a kernel of its own, under limits and, on Linux, in a jail."""
