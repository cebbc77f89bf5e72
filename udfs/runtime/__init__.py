"""What every method runs on: compiled kernels, threads and cancellation."""
