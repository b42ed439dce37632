# Chua's circuit: two hidden states and four constants from one voltage.
system:
  name: chua
  parameters:
    alpha: {guess: 11, min: 0}
    beta: {guess: 36, min: 0}
    m0: {guess: -1.5}
    m1: {guess: -0.5}
data:
  simulate: {samples: 3000, dt: 0.02, discard: 200, snr_db: 20}
  measured: [x]
steps:
  - reconstruct: {}
