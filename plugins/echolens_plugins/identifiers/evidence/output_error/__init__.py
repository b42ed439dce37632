"""The quick path, with no disturbance in the states: a network in modal form, trained by variable projection."""
