"""What a failed task's result says, as far as no_log lets it."""

from __future__ import annotations

from typing import Any, Mapping

HIDDEN = "(hidden by no_log)"

# The service masks secrets and then cuts these shorter, so that no cut splits a secret before it is found.
MOST_MESSAGE = 4000
MOST_OUTPUT = 20000


def is_censored(result: Mapping[str, Any]) -> bool:
    return "censored" in result or bool(result.get("_ansible_no_log"))


def text_of(result: Mapping[str, Any], *names: str) -> str:
    return next((str(result[name]) for name in names if result.get(name)), "").strip()


def first_failed_item(result: Mapping[str, Any]) -> Mapping[str, Any]:
    """A loop's own message says only that one or more items failed."""
    items = result.get("results")
    items = [item for item in items if isinstance(item, Mapping)] if isinstance(items, list) else []
    return next((item for item in items if item.get("failed") or item.get("unreachable")), result)


def details_of(result: Mapping[str, Any], is_hidden: bool) -> dict[str, Any]:
    item = first_failed_item(result)
    if is_hidden or is_censored(result) or is_censored(item):
        return {"message": HIDDEN}
    stdout, stderr = text_of(item, "stdout", "module_stdout"), text_of(item, "stderr", "module_stderr")
    said = " ".join(text_of(item, "msg", "reason").splitlines())
    last_line = (stderr or stdout).rpartition("\n")[2].strip()
    message = ": ".join(part for part in (said, "" if last_line in said else last_line) if part)
    details: dict[str, Any] = {"message": message[:MOST_MESSAGE] or "The task gave no message."}
    details.update((name, text[:MOST_OUTPUT]) for name, text in (("stdout", stdout), ("stderr", stderr)) if text)
    if type(item.get("rc")) is not bool and isinstance(item.get("rc"), int):
        details["exitCode"] = int(item["rc"])
    return details
