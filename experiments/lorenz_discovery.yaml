# Lorenz's equations from x and z alone. The system only simulates the record: the step is told nothing of it.
system: {name: lorenz}
data:
  simulate: {samples: 1000, dt: 0.01, snr_db: 40}
  measured: [x, z]
steps:
  - discover: {use_system: false, hidden: 1}
