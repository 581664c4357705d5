"""Feature extraction: converts message texts to terms and embedding vectors."""
