"""Tokenization: converts texts to normalized, stemmed and hashed terms."""
