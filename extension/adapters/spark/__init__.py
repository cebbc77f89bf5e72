"""The functions of `oddduck.spark`. They use the DataFrame API alone."""
