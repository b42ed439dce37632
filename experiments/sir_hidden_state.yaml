# An epidemic's rates, and who is still susceptible, from the number infected.
system:
  name: sir
  parameters:
    beta: {guess: 0.35, min: 0}
    gamma: {guess: 0.13, min: 0}
  derived: {R0: beta / gamma}
data:
  simulate: {samples: 2000, dt: 0.03, snr_db: 20}
  measured: [I]
steps:
  - reconstruct: {}
