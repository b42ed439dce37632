"""`rule: evidence`: one likelihood, that of the prediction errors, chooses the order, the disturbance and the delay.

`output_error` is the quick path, which settles a ring-down in white noise. Any other record goes on to
`innovations`. `plant` then parts the system from its disturbance, and `findings` judges the answer.
"""

from echolens_plugins.identifiers.evidence.answer import identify_by_evidence

__all__ = ["identify_by_evidence"]
