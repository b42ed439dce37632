# Lorenz-96: 40 states and the forcing from every other state.
system:
  name: lorenz96
  size: 40
  parameters:
    F: {guess: 5.6}
data:
  simulate: {samples: 2000, dt: 0.02, discard: 500, snr_db: 20}
  measured: [x1, x3, x5, x7, x9, x11, x13, x15, x17, x19, x21, x23, x25, x27, x29, x31, x33, x35, x37, x39]
steps:
  - reconstruct: {}
