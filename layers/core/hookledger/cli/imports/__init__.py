"""Importing users' files. `files.py` reads rows, `cells.py` reads values, and `importer.py` sends them."""
