"""The reservoirs, denoisers and identifiers that ship with echolens."""

from echolens import Component, hookimpl


@hookimpl
def echolens_components() -> list[Component]:
    return [
        Component("reservoir", "sparse_esn", f"{__name__}.reservoirs.sparse_esn:SparseEsn"),
        Component("reservoir", "ngrc", f"{__name__}.reservoirs.ngrc:Ngrc"),
        Component("denoiser", "autocorr_gaussian", f"{__name__}.denoisers.gaussian:AutocorrGaussian"),
        Component("denoiser", "autocorr_wavelet", f"{__name__}.denoisers.wavelet:AutocorrWavelet"),
        Component("identifier", "pruned_rnn", f"{__name__}.identifiers.pruned_rnn:PrunedRnn"),
    ]
