"""Results in the forms that people and programs read: text, JSON, CSV and DataFrames."""
