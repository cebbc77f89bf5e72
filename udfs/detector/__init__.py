"""The detector behind `outliers`. docs/contributing.md has its steps and its glossary."""
