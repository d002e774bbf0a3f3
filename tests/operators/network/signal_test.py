import numpy as np
import pytest

from tests.operators.network.nodes import BACKENDS, node, normal


def to_complex(x):
    return x[..., 0] + 1j * x[..., 1] if x.shape[-1] == 2 else x[..., 0]


def to_parts(z):
    return np.stack([z.real, z.imag], -1)


@pytest.mark.parametrize("length", [1, 2, 7, 20, 61, 67, 400, 512, 1009, 20000])
@pytest.mark.parametrize("axis", [0, -2])
def test_dft(length, axis):
    shape = (30, 5) if axis == 0 else (5, 30)
    real, both = (normal(*shape, parts, dtype=np.float64) for parts in (1, 2))
    along = 0 if axis == 0 else 1
    for x, transform, attributes in [
        (real, np.fft.rfft, {"onesided": 1}),
        (both, np.fft.fft, {}),
        (both, np.fft.ifft, {"inverse": 1}),
        (both, np.fft.irfft, {"inverse": 1, "onesided": 1}),
    ]:
        z = transform(to_complex(x), length, along)
        expected = z[..., None] if transform is np.fft.irfft else to_parts(z)
        node("DFT", x, np.int64(length), np.int64(axis), **attributes).expect(
            expected, tolerance=1e-12
        )


@pytest.mark.parametrize("parts, onesided", [(1, 1), (1, 0), (2, 0)])
@pytest.mark.parametrize("length, step", [(20, 5), (400, 160), (67, 100)])
def test_stft(parts, onesided, length, step):
    x, window = normal(2, 1000, parts), normal(length)
    frames = np.lib.stride_tricks.sliding_window_view(to_complex(x), length, 1)[:, ::step]
    expected = to_parts((np.fft.rfft if onesided else np.fft.fft)(frames * window))
    case = node("STFT", x, np.int64(step), window, onesided=onesided)
    case.expect(expected.astype(np.float32))
    assert case.is_tuned()


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_silent_bins_of_a_steady_signal_have_phases(backend):
    window = np.hanning(21)[:20].astype(np.float32)
    case = node("STFT", np.full((1, 20, 1), 0.03, np.float32), np.int64(5), window)
    [spectrum] = case.session(backend).run(None, case.feeds)
    assert spectrum.any(-1).all()


@pytest.mark.parametrize("op_type", ["HannWindow", "HammingWindow", "BlackmanWindow"])
@pytest.mark.parametrize("periodic", [0, 1])
def test_windows(op_type, periodic):
    node(op_type, np.int32(33), periodic=periodic, output_datatype=11).matches_ort()


def test_mel_weight_matrix():
    sizes = np.int64(80), np.int64(400), np.int64(16000)
    node("MelWeightMatrix", *sizes, np.float32(20), np.float32(8000)).matches_ort()
    node("MelWeightMatrix", *sizes, np.float32(0), np.float32(9000)).fails("9000 Hz")


def test_bad_transforms():
    node("DFT", normal(2, 8, 3)).fails("last axis")
    node("DFT", normal(2, 8, 1), np.int64(0)).fails("length is 0")
    node("DFT", normal(2, 8, 1), None, np.int64(-1)).fails("axis is -1")
    node("STFT", normal(1, 8, 1), np.int64(0), normal(4)).fails("frame_step")
    node("STFT", normal(1, 8, 1), np.int64(1), normal(9)).fails("longer than the signal")
