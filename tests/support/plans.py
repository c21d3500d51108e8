"""Plans that hold on this machine, and changed copies of them."""

import json
from pathlib import Path


def tuned(ortune, model, *flags):
    """The file of a plan from a short run of `tune`."""
    return Path(ortune.json("tune", model, "--budget", "4s", *flags)["saved_to"])


def save_variant(file, name, later=0, **members):
    """Writes a copy beside `file`, tuned `later` ms after it. A dict updates that member."""
    plan = json.loads(Path(file).read_text())
    plan["measured"]["tuned_at_ms"] += later
    for key, value in members.items():
        plan[key] = plan[key] | value if isinstance(value, dict) else value
    copy = Path(file).with_name(f"{name}.json")
    copy.write_text(json.dumps(plan))
    return copy
