"""One statistical model of a recording, and everything that estimators need of it.

    dy = f(t, y, u, θ) dt + diag(q) dW,      z = h(t, y, u, θ) + noise,      logged u = u + noise

The most probable trajectory is that of weak-constraint 4D-Var. An iterated Kalman smoother finds it, and the same
filter gives the marginal likelihood, by which θ, the noise and every correction to the model are chosen.
"""
