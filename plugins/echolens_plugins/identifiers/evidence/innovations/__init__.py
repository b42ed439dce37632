"""The innovations form, x′ = A x + B u + K e, fitted by its errors of prediction on an even grid."""
