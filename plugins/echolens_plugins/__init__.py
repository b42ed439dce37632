"""The components that ship with echolens."""

from echolens import Component, hookimpl


@hookimpl
def echolens_components() -> list[Component]:
    return [
        Component("reservoir", "sparse_esn", f"{__name__}.reservoirs.sparse_esn:SparseEsn"),
        Component("reservoir", "ngrc", f"{__name__}.reservoirs.ngrc:Ngrc"),
        Component("denoiser", "autocorr_gaussian", f"{__name__}.denoisers.gaussian:AutocorrGaussian"),
        Component("denoiser", "autocorr_wavelet", f"{__name__}.denoisers.wavelet:AutocorrWavelet"),
        Component("identifier", "pruned_rnn", f"{__name__}.identifiers.pruned_rnn:PrunedRnn"),
        Component("trainer", "trajectory", f"{__name__}.trainers.trajectory:TrajectoryTrainer"),
        Component("trainer", "adam", f"{__name__}.trainers.adam:AdamTrainer"),
        Component("step", "denoise", "echolens.steps.denoise.step:DenoiseStep"),
        Component("step", "reconstruct", "echolens.steps.reconstruct.step:ReconstructStep"),
        Component("step", "identify", "echolens.steps.identify.step:IdentifyStep"),
        Component("step", "forecast", "echolens.steps.forecast.step:ForecastStep"),
        Component("model", "observer", "echolens:Observer"),
        Component("model", "linear", "echolens:LinearModel"),
    ]
