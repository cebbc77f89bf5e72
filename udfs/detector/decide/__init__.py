"""The questions that every finding is asked, whatever kind of evidence raised it."""
