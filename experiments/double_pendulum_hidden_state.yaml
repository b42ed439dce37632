# A double pendulum's second arm, and g, from the first arm's angle.
system:
  name: double_pendulum
  parameters:
    g: {guess: 7, min: 0}
data:
  simulate: {samples: 2000, dt: 0.01, snr_db: 20}
  measured: [theta1]
steps:
  - reconstruct: {}
