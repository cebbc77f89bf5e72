"""Kinds of evidence measure, and this package decides. Every hit is asked the same questions:

1. What does it rest on? (`grounds`) Known damage is an error in any share of the rows, and mere style is a note.
2. Do its rows have an innocent explanation? (`populations`) Errors scatter, and populations are predictable.
3. Is its rule a law, or do too many rows break it? (`review`, `ruling`)
4. Is it large enough to matter? (`size`)

`grading` turns the answers into a severity. `causes` and `events` then count each wrong cell and each event once, and
`gate` applies what the user has accepted.
"""
