"""Times oddduck beside its peers, and measures its accuracy. `make bench` runs it."""
