"""The stages. Each is a function of earlier ones' results, and `easel.py` puts them in order."""
