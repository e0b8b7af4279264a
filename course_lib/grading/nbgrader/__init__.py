"""Assignments written for nbgrader: loading them, handing them out and scoring their tests."""
