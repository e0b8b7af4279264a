"""`course audit`: mutation testing for homework. Begin with `auditing.py`."""
