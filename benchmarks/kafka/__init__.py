"""Benchmarks of the daemon on a real broker. They read /proc, so they need Linux."""
