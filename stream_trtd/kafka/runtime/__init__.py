"""The daemon process: start-up, JIT warm-up, threads and shutdown."""
