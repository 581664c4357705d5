"""MessagePack encoding of state and models, and chunking of large values."""
