"""The term's gradebook: who is who across the homework, outside marks, weights and totals."""
