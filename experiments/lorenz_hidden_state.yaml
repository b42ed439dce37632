# The case of Doan, Polifke & Magri (2020): the hidden z of the Lorenz system from x and y at 20 dB.
system: {name: lorenz}
data:
  simulate: {samples: 20000, dt: 0.01, integrator: euler, snr_db: 20}
  measured: [x, y]
steps:
  - reconstruct: {}
