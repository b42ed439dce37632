# The paper's reservoir and trainer find the hidden z of the Lorenz system.
# The case of Doan, Polifke & Magri (2020), from clean x and y.
# Try `--set reconstruct.reservoir.units=50` for their Fig. 2.
seed: 0
system: {name: lorenz}
data:
  simulate: {samples: 20000, dt: 0.01, integrator: euler, snr_db: null}
  measured: [x, y]
steps:
  - reconstruct:
      trainer: adam
      reservoir:
        name: sparse_esn
        units: 600
        degree: 20
        spectral_radius: 1
        input_scaling: 1
        ridge: 1e-6
        # The paper's network has none of the additions that the defaults use.
        leak_rate: 1
        bias_scaling: 0
        input_wiring: single
        standardise: false
