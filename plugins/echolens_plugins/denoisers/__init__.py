"""Denoisers that choose their width from the autocorrelation of what they remove."""
