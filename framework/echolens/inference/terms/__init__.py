"""The search over sets of terms: the candidates, the evidence for each set, and the moves between sets."""
