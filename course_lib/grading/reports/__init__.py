"""The results folder: each student's record, the instructor's sheets, and what is made of them."""
