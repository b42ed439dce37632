# The chaotic Duffing oscillator's velocity and constants from its position.
system:
  name: duffing
  parameters:
    delta: {guess: 0.2, min: 0}
    alpha: {guess: -1.3}
    beta: {guess: 0.7, min: 0}
    gamma: {guess: 0.65, min: 0}
data:
  simulate: {samples: 2000, dt: 0.05, discard: 200, snr_db: 20}
  measured: [x]
steps:
  - reconstruct: {}
