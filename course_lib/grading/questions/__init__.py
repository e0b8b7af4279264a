"""What an instructor defines, and how a reply to it is judged."""
