"""The detector behind `outliers`."""
