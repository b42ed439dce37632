# The Van der Pol oscillator's velocity and μ from its position.
system:
  name: van_der_pol
  parameters:
    mu: {guess: 1.4, min: 0}
data:
  simulate: {samples: 2000, dt: 0.02, snr_db: 20}
  measured: [x]
steps:
  - reconstruct: {}
