"""The results as Markdown, and whether they meet the goals."""

from typing import Any

from measure import Ratio

STOCK, POOLED, TORCH = "ONNX Runtime", "ONNX Runtime, pooling added to the graph", "PyTorch"
GOALS = {STOCK: 1.5, TORCH: 1.0}


def cells(who: str, result: dict[str, Any], unit: str) -> list[str]:
    if "absent" in result:
        return [who, f"Not run: {result['absent']}", "", "", ""]
    if "failure" in result:
        return [who, f"Failed: {result['failure'][:200].replace('|', '/')}", "", "", ""]
    rate = f"{result['rate']:,.0f}" if result["rate"] >= 100 else f"{result['rate']:.3g}"
    ratio = str(Ratio(**result["ortune_over_it"])) if "ortune_over_it" in result else ""
    return [who, result["setting"], f"{rate} {unit}/s", ratio, result["error"]]


def lines_of(row: dict[str, Any]) -> str:
    title = f"{row['model']}{' (seeded weights)' if row['seeded'] else ''}, {row['title']}"
    return "".join(
        f"| {' | '.join(['' if at else title, *cells(who, result, row['unit'])])} |\n"
        for at, (who, result) in enumerate(row["results"].items())
    )


def claims(report: dict[str, Any]) -> list[tuple[bool, str]]:
    """Each goal that could be measured, and whether it is met."""
    found = []
    if suite := report["conformance"]:
        failed = f"; failed: {', '.join(suite['failed'])}" if suite["failed"] else ""
        found.append((not failed, f"conformance: {suite['passed']} tests passed{failed}"))
    for row in report["rows"]:
        name = f"{row['model']}, {row['title']}"
        for who, result in row["results"].items():
            if "failure" in result or not result.get("close", True):
                what = "failed" if "failure" in result else "is not within the limits of `close`"
                found.append((False, f"{name}: {who} {what}"))
            elif who in GOALS and "ortune_over_it" in result:
                gain, goal = result["ortune_over_it"]["value"], GOALS[who]
                found.append((gain >= goal, f"{name}: {gain:.2f}x {who}; the goal is {goal}x"))
    return found + [(False, failure) for failure in report["failures"]]


def markdown(report: dict[str, Any]) -> str:
    text = f"{report['machine']}.\n{'; '.join(report['versions'])}.\n\n"
    text += "| Workload | Contestant | Its best setting | Speed | ortune over it | Error |\n"
    text += "|---" * 6 + "|\n" + "".join(map(lines_of, report["rows"]))
    text += (
        f"\nRatios are over {report['rounds']} interleaved rounds, with 95% intervals. The error is"
        " against FP32 on the CPU: the worst relative L2 error, or the words changed.\n\n"
    )
    return text + "".join(
        f"- {'met' if met else 'MISSED'}: {each}\n" for met, each in claims(report)
    )
