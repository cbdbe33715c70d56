"""Inference of the pipeline behind a clustering, and its repetition on subsets of the cells."""
