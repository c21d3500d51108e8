"""KServe requests, through the real `tritonclient` package."""

import tritonclient.http as triton
from tritonclient.utils import np_to_triton_dtype


def infer(server, model, feed, binary=True, outputs=None, **options):
    inputs = []
    for name, array in feed.items():
        inputs.append(triton.InferInput(name, array.shape, np_to_triton_dtype(array.dtype)))
        inputs[-1].set_data_from_numpy(array, binary_data=binary)
    wanted = outputs and [triton.InferRequestedOutput(name, binary_data=binary) for name in outputs]
    with triton.InferenceServerClient(f"127.0.0.1:{server.port}") as client:
        return client.infer(model, inputs, outputs=wanted, request_id="7", **options)
