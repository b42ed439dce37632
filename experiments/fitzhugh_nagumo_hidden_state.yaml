# A neuron's recovery variable from its voltage.
# I is held: with a, it would trade off against a shift in w.
system:
  name: fitzhugh_nagumo
  parameters:
    a: {guess: 0.9}
    b: {guess: 0.56, min: 0}
    epsilon: {guess: 0.1, min: 0}
data:
  simulate: {samples: 2000, dt: 0.1, snr_db: 20}
  measured: [v]
steps:
  - reconstruct: {}
