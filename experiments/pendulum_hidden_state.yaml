# A pendulum's velocity and both constants from its angle.
system:
  name: pendulum
  parameters:
    w2: {guess: 7, min: 0}
    damping: {guess: 0.13, min: 0}
data:
  simulate: {samples: 2000, dt: 0.01, snr_db: 20}
  measured: [theta]
steps:
  - reconstruct: {}
