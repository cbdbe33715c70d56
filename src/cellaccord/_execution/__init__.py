"""Threads, processes, the run cache, memory limits, progress and logging."""
