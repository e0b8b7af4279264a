"""Reading, writing and executing notebooks. Lectures and the grader both build on this."""
