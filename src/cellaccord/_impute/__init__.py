"""Imputation on arrays: scale -> ranks -> embedding -> ensemble -> consensus -> votes -> fill."""
