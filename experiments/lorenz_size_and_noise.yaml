# The error in the hidden z against reservoir size and noise, for both trainers.
# This is Fig. 4 of Doan, Polifke & Magri (2020), with their reservoir. In sweep.csv,
# `reconstruct.rmse.z` is the trainer's error and `reconstruct.observer.rmse.z` the reservoir's; under
# `adam` they are the same. Most `adam` points are far from the truth, and say `poor_fit`.
seed: 0
system: {name: lorenz}
data:
  simulate: {samples: 20000, dt: 0.01, integrator: euler}
  measured: [x, y]
steps:
  - reconstruct:
      reservoir:
        name: sparse_esn
        degree: 20
        spectral_radius: 1
        input_scaling: 1
        ridge: 1e-6
        leak_rate: 1
        bias_scaling: 0
        input_wiring: single
        standardise: false
sweep:
  reconstruct.trainer: [adam, trajectory]
  data.simulate.snr_db: [null, 40, 20]
  reconstruct.reservoir.units: [50, 100, 300, 600]
