# Hossain (2018): 5 x'' + 0.1 x' + 7 x = 0 from x = 1, under noise of half its amplitude.
# Expect a width near 9 samples, order 2, and a mode at 0.1883 Hz with a damping ratio of 0.00845.
system: {name: damped_oscillator}
data:
  simulate: {samples: 1000, dt: 0.04, noise: {x: 0.5}, initial: {x: 1.0, v: 0.0}}
  measured: [x]
steps:
  - denoise: {name: autocorr_gaussian}  # for the paper's width alone; identify fits the raw samples
  - identify: {name: pruned_rnn}
