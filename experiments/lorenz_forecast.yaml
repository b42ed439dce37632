# A reservoir forecasts the Lorenz system, taught by states reconstructed from x and y.
# One Lyapunov time is 1.07. Try `--set forecast.method=equations`.
seed: 0
system: {name: lorenz}
data:
  simulate: {samples: 20000, dt: 0.01, integrator: euler, snr_db: null}
  measured: [x, y]
steps:
  - reconstruct: {}
  - forecast: {horizon: 20, method: reservoir}
