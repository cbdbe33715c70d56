"""The steps of a pipeline. Each module has one step, and the function that detects or proposes it."""
