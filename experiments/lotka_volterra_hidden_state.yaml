# The predators from counts of their prey.
# β is held: it would trade off against the number of predators.
system:
  name: lotka_volterra
  parameters:
    alpha: {guess: 0.8, min: 0}
    gamma: {guess: 0.52, min: 0}
    delta: {guess: 0.07, min: 0}
data:
  simulate: {samples: 2000, dt: 0.02, snr_db: 20}
  measured: [prey]
steps:
  - reconstruct: {}
