"""The marks that a person gives, in two sheets or in the marking page, and the final grades."""
