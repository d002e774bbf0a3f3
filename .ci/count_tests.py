"""Prints how many test cases passed and failed, from Bazel's build events and test reports."""

import collections
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree


def _outcome(case: ElementTree.Element) -> str:
    tags = {child.tag for child in case}
    if tags & {"failure", "error"}:
        return "failed"
    return "skipped" if "skipped" in tags or case.get("status") == "notrun" else "passed"


def _outcomes(event: dict[str, Any]) -> Iterator[str]:
    if event.get("testSummary", {}).get("overallStatus") == "FAILED_TO_BUILD":
        yield "failed"
    if result := event.get("testResult"):
        outcomes = [
            _outcome(case)
            for output in result.get("testActionOutput", [])
            if output["name"] == "test.xml"
            for case in ElementTree.parse(unquote(urlparse(output["uri"]).path)).iter("testcase")
        ]
        yield from outcomes
        # A crash, a leak or a time-out fails the program without failing any one case.
        if result["status"] != "PASSED" and "failed" not in outcomes:
            yield "failed"


if __name__ == "__main__":
    lines = (line for path in sys.argv[1:] for line in Path(path).read_text().splitlines())
    counts = collections.Counter(
        outcome for line in lines for outcome in _outcomes(json.loads(line))
    )
    skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
    print(f"{counts['passed']} passed, {counts['failed']} failed{skipped}")
    sys.exit(counts["failed"] > 0 or counts["passed"] == 0)
