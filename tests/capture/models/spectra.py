"""Fourier transforms, spectrograms, and the arithmetic that is done on their results."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import fft, nn, view_as_real

from tests.capture.expected import expect

WAVE = "forward(wave: f32[B, S])"


@expect(
    "forward(x: f64[B, T])",
    dims={"B": (1, 3), "T": (2, 5000)},
    at=(2, 3, 97, 256, 4999),
    variants=1,
)
def transforms_any_length(x):
    length = x.shape[1]
    slopes = fft.irfft(fft.rfft(x) * fft.rfftfreq(length, dtype=x.dtype) * 1j, length)
    return slopes, view_as_real(fft.fftshift(fft.fft(x, norm="ortho")))


@expect("forward(x: f32[B, 2, H, 12])", dims={"B": (1, 3), "H": (3, 40)}, at=(3, 7, 40))
class MixesModes(nn.Module):
    """A layer of a Fourier neural operator."""

    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(2, 2, 3, 4, 2))

    def forward(self, x):
        modes = fft.rfft2(x)
        mixed = modes.new_zeros(modes.shape)
        weight = torch.view_as_complex(self.weight)
        mixed[..., :3, :4] = torch.einsum("bixy,ioxy->boxy", modes[..., :3, :4], weight)
        return fft.irfft2(mixed, x.shape[-2:])


@expect("forward(x: f32[T, 8])", dims={"T": (2, 9)}, at=(2, 9))
def computes_with_spectra(x):
    z = fft.rfft(x, norm="ortho")
    w, is_kept = z.flip(0) + 8, x[:, :5] > 0
    results = z / w, 2 / w, z / (1 + 2j), 1 - z**2, w.log(), z.sgn(), z.mean(0), z.conj_physical()
    results += torch.where(is_kept, z, 0), z.masked_fill(is_kept, 2j), F.pad(z, (1, -1), value=2)
    return z.angle(), *map(view_as_real, results)


@expect(WAVE, dims={"B": (1, 3), "S": (40, 400)}, at=(40, 43, 399), variants=1)
def filters_a_spectrogram(wave):
    window = torch.hann_window(12)
    spectrum = torch.stft(wave, 15, 4, 12, window, return_complex=True)
    return torch.istft(spectrum * spectrum.abs().sigmoid(), 15, 4, 12, window, length=wave.shape[1])


@expect("forward(wave: f32[S])", dims={"S": (40, 400)}, at=(40, 399))
def inverts_with_other_options(wave):
    both = {"n_fft": 16, "hop_length": 5, "onesided": False, "normalized": True}
    both["window"] = (
        torch.hamming_window(16) + torch.blackman_window(16) + torch.bartlett_window(16)
    )
    spectrum = torch.stft(wave, center=False, return_complex=True, **both) * 1j
    padded = spectrum.istft(center=False, length=100, return_complex=True, **both)
    return view_as_real(padded), spectrum.istft(**both)


@expect(WAVE, dims={"B": (1, 3), "S": (40, 400)}, at=(40, 399))
def passes_a_wave_through_numpy(wave):
    array = wave.numpy()
    samples = torch.from_numpy(array) if isinstance(array, np.ndarray) else wave * 2
    return torch.from_numpy(fft.rfft(samples, 16).abs().numpy())


@expect(refusal="needs the values of a NumPy array")
def transforms_in_numpy(x):
    return torch.from_numpy(np.fft.rfft(x.numpy()).real)  # here
