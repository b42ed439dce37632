# One noisy ring-down, read twice: with its equation and two unknown constants, and with no equation at all.
# Expect sqrt(stiffness / mass) / 2π from `reconstruct` to agree with the frequency from `identify`, 0.1883 Hz.
system:
  name: damped_oscillator
  parameters:
    mass: 5
    damping: {guess: 0.3, min: 0}
    stiffness: {guess: 5, min: 0}
data:
  simulate:
    samples: 1000
    dt: 0.04
    noise: {x: 0.5}
    initial: {x: 1.0, v: 0.0}
    parameters: {damping: 0.1, stiffness: 7}
  measured: [x]
steps:
  - reconstruct: {}
  - identify: {name: pruned_rnn}
  - denoise: {name: autocorr_gaussian}  # for comparison; both steps above fit the raw samples
