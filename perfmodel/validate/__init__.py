"""Predictions for measurement tables, their errors, and the fitting of constants."""
