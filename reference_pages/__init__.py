"""The parts of the manual that come from the code. `make docs` writes them again."""
