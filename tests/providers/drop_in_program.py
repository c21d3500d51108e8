"""Loads MODEL on RUNTIME for each case on standard input, and prints what happened, as JSON."""

import json
import os
import sys
import warnings
from pathlib import Path

import numpy as np

import ortune.onnxruntime as ort

model, runtime = sys.argv[1:]
record = Path(os.environ["STAND_IN_RECORD"])
outcomes = []
for provider, options in json.load(sys.stdin):
    record.write_text("")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        providers = [(provider, options), "CPUExecutionProvider"]
        session = ort.InferenceSession(model, None, providers, runtime=runtime, enable_fallback=0)
    calls = [json.loads(line) for line in record.read_text().splitlines()]
    name, reported = session.get_providers()[0], session.get_provider_options()
    session.set_providers([name], [reported[name]])

    # With memory of its own, a provider copies a host input as it is bound.
    x = np.ones((3, 64), np.float32)
    binding = session.io_binding()
    binding.bind_cpu_input("x", x)
    binding.bind_output("y")
    x[:] = 0
    if "user_compute_stream" not in options:
        session.run_with_iobinding(binding)
    outcomes.append(
        {
            "sent": next(
                c[-1] for c in calls if c[0] in ("Update", "AppendByName", "AppendOpenVINO")
            ),
            "warnings": [str(each.message) for each in caught],
            "used": session._session.configuration["providers"],
            "reported": reported[name],
            "again": session.get_provider_options() == reported,
            "copied": "user_compute_stream" in options
            or bool(binding.copy_outputs_to_cpu()[0].any()),
        }
    )
print(json.dumps(outcomes))
