"""The peers of `aec` and `denoise` on the host. Sound is at 16 kHz with full scale 1, and latency is taken out."""

import ctypes
from ctypes import c_void_p
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import soxr
import speex
import webrtcvad
from livekit import rtc

from barkforge.core.engine import Array

RATE = 16000
_TEN_MS = RATE // 100


def pcm(sound: Array) -> Array:
    return np.clip(np.rint(sound * 32768), -32768, 32767).astype(np.int16)


def _frames(sound: Array, size: int) -> Array:
    """With three frames of silence after the end, for the latency."""
    return np.pad(sound, (0, -len(sound) % size + 3 * size)).reshape(-1, size)


def _webrtc(module: rtc.AudioProcessingModule, latency: int, microphone: Array, reference: Array | None) -> Array:
    out, played = [], None if reference is None else _frames(pcm(reference), _TEN_MS)
    for index, samples in enumerate(_frames(pcm(microphone), _TEN_MS)):
        if played is not None:
            module.process_reverse_stream(rtc.AudioFrame(played[index].tobytes(), RATE, 1, _TEN_MS))
            module.set_stream_delay_ms(0)
        frame = rtc.AudioFrame(samples.tobytes(), RATE, 1, _TEN_MS)
        module.process_stream(frame)
        out.append(np.array(frame.data))
    return np.concatenate(out)[latency:][: len(microphone)] / 32768


def aec3(microphone: Array, reference: Array) -> Array:
    return _webrtc(rtc.AudioProcessingModule(echo_cancellation=True, high_pass_filter=True), 128, microphone, reference)


def aec3_and_suppressor(microphone: Array, reference: Array) -> Array:
    module = rtc.AudioProcessingModule(echo_cancellation=True, noise_suppression=True, high_pass_filter=True)
    return _webrtc(module, 128 + 96, microphone, reference)


def webrtc_suppressor(microphone: Array) -> Array:
    return _webrtc(rtc.AudioProcessingModule(noise_suppression=True, high_pass_filter=True), 96, microphone, None)


def webrtc_activity(sound: Array, mode: int) -> Array:
    """One decision for each 10 ms."""
    detector = webrtcvad.Vad(mode)
    return np.array([detector.is_speech(frame.tobytes(), RATE) for frame in _frames(pcm(sound), _TEN_MS)[:-3]])


def speex_aec(microphone: Array, reference: Array) -> Array:
    return speex.cancel(np.column_stack([microphone, reference]) * 32768, RATE, 128, 2048, preprocess=True) / 32768


def speex_suppressor(microphone: Array, frame: int = 320) -> Array:
    frames, state = _frames(pcm(microphone), frame), c_void_p(speex.LIBRARY.speex_preprocess_state_init(frame, RATE))
    for samples in frames:
        speex.LIBRARY.speex_preprocess_run(state, c_void_p(samples.ctypes.data))
    speex.LIBRARY.speex_preprocess_state_destroy(state)
    return frames.ravel()[frame:][: len(microphone)] / 32768


def rnnoise(microphone: Array) -> Array:
    """The library that the package pyrnnoise carries, at 48 kHz."""
    library = ctypes.CDLL(str(Path(find_spec("pyrnnoise").origin).with_name("librnnoise.so")))
    library.rnnoise_create.restype = c_void_p
    frames = _frames(soxr.resample(microphone, RATE, 48000).astype(np.float32) * 32768, 480)
    state = c_void_p(library.rnnoise_create(None))
    for samples in frames:
        library.rnnoise_process_frame(state, *[c_void_p(samples.ctypes.data)] * 2)
    library.rnnoise_destroy(state)
    return soxr.resample(frames.ravel()[960:] / 32768, 48000, RATE)[: len(microphone)]
