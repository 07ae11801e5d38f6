"""Prints OpenVINO's median time for one frame, in milliseconds.

python -m bench.openvino_network MODEL.onnx fp32|bf16 THREADS SECONDS
"""

import sys
import time
from statistics import median

import numpy as np
import openvino as ov


def load(path: str, takes_bytes: bool) -> ov.Model:
    model = ov.Core().read_model(path)
    model.reshape(
        {
            port: [1, *(side.get_length() for side in list(port.partial_shape)[1:])]
            for port in model.inputs
        }
    )
    if not takes_bytes:
        return model
    steps = ov.preprocess.PrePostProcessor(model)
    steps.input("image").tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
    steps.input("image").model().set_layout(ov.Layout("NCHW"))
    steps.input("image").preprocess().convert_element_type(ov.Type.f32).scale(255.0)
    return steps.build()


def median_ms(request: ov.InferRequest, seconds: float) -> float:
    """By OpenVINO's own clock, so that Python costs it nothing."""
    times: list[float] = []
    end = time.monotonic() + seconds
    while len(times) < 3 or time.monotonic() < end:
        request.infer(share_outputs=True)
        times.append(request.latency)
    return median(times)


def time_network(path: str, precision: str, threads: int, seconds: float, as_bytes: bool) -> float:
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": {"fp32": "f32", "bf16": "bf16"}[precision],
        "INFERENCE_NUM_THREADS": threads,
    }
    request = ov.Core().compile_model(load(path, as_bytes), "CPU", settings).create_infer_request()
    for tensor in request.input_tensors:
        tensor.data[:] = np.random.default_rng(0).random(tensor.data.shape) * (
            255 if as_bytes else 1
        )
    median_ms(request, seconds / 10)
    return median_ms(request, seconds)


def main() -> None:
    path, precision, threads, seconds = sys.argv[1:]
    # It is given bytes, as polypd is, and ready-made floats. The faster counts.
    times = [
        time_network(path, precision, int(threads), float(seconds) / 2, as_bytes)
        for as_bytes in (True, False)
    ]
    print(min(times))


if __name__ == "__main__":
    main()
