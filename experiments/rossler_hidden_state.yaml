# Rössler's y, z and three constants from x.
system:
  name: rossler
  parameters:
    a: {guess: 0.26, min: 0}
    b: {guess: 0.14, min: 0}
    c: {guess: 7.4, min: 0}
data:
  simulate: {samples: 3000, dt: 0.05, discard: 200, snr_db: 20}
  measured: [x]
steps:
  - reconstruct: {}
