"""The one place that reads matrices and recipes from AnnData, and knows the stored keys."""
