# The paper's own rule on its oscillator: train three states on the denoised signal, and prune at 5e-3.
# Expect order 2. The report shows the transition matrix before and after pruning.
system: {name: damped_oscillator}
data:
  simulate: {samples: 1000, dt: 0.04, noise: {x: 0.5}, initial: {x: 1.0, v: 0.0}}
  measured: [x]
steps:
  - denoise: {name: autocorr_gaussian}
  - identify: {name: pruned_rnn, rule: threshold, states: 3, threshold: 5e-3}
