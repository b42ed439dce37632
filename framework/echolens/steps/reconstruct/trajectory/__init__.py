"""The default trainer: minimise J over the states themselves. Start reading at `training.py`."""
