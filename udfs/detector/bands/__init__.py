"""What the kinds of evidence about magnitudes share: a *band* of expected values for each peer group."""
