"""TRTD (topic representative term discovery): term groups and batch clustering."""
