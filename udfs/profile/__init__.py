"""What a column holds: numbers and dates in text, and the role that its name and values give it."""
