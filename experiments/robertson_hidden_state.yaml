# A stiff reaction: an intermediate 30,000 times scarcer than the measured reactant.
system:
  name: robertson
  initial: {y1: 1, y2: 0, y3: 0}
  parameters:
    k1: {guess: 0.028, min: 0}
data:
  simulate: {samples: 2000, dt: 0.1, snr_db: 20}
  measured: [y1]
steps:
  - reconstruct: {}
