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
        Component("identifier", "nonlinear_rnn", f"{__name__}.identifiers.nonlinear_rnn:PrunedNonlinearRnn"),
        Component("trainer", "trajectory", f"{__name__}.trainers.trajectory:TrajectoryTrainer"),
        Component("trainer", "adam", f"{__name__}.trainers.adam:AdamTrainer"),
        Component("step", "denoise", "echolens.steps.denoise.step:DenoiseStep"),
        Component("step", "reconstruct", "echolens.steps.reconstruct.step:ReconstructStep"),
        Component("step", "identify", "echolens.steps.identify.step:IdentifyStep"),
        Component("step", "forecast", "echolens.steps.forecast.step:ForecastStep"),
        Component("step", "discover", "echolens.steps.discover.step:DiscoverStep"),
        Component("model", "observer", "echolens:Observer"),
        Component("model", "forecaster", "echolens:Forecaster"),
        Component("model", "linear", "echolens:LinearModel"),
        Component("model", "nonlinear", f"{__name__}.identifiers.nonlinear.model:NonlinearModel"),
        Component("reader", "text", f"{__name__}.readers.text:Text"),
        Component("reader", "workbook", f"{__name__}.readers.workbook:Workbook"),
        Component("reader", "labview", f"{__name__}.readers.labview:Labview"),
        Component("reader", "matlab", f"{__name__}.readers.matlab:Matlab"),
        Component("reader", "matlab_73", f"{__name__}.readers.hdf5:Matlab73"),
        Component("reader", "numpy", f"{__name__}.readers.numpy:Numpy"),
        Component("reader", "pandas", f"{__name__}.readers.pandas:Pandas"),
        Component("reader", "hdf5", f"{__name__}.readers.hdf5:Hdf5"),
        Component("reader", "tdms", f"{__name__}.readers.tdms:Tdms"),
    ]
