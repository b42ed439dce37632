"""The parts of `nonlinear_rnn`: the network, its linear start, its training, its size and the model that holds it."""
