"""The marking page: `desk.py` reads and saves marks, and `server.py` serves it to one browser."""
