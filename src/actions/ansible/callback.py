"""An Ansible callback that reports a run to the service. It prints nothing of its own, beside the image's callbacks."""

from __future__ import annotations

import contextlib
import datetime
import gc
import inspect
import json
import os
import re
import runpy
import time
from typing import Any, Iterable

from ansible.executor.task_queue_manager import TaskQueueManager
from ansible.inventory.manager import split_host_pattern
from ansible.plugins.callback import CallbackBase
from ansible.template import Templar

ROWS_AT_ONCE = 40
RESULTS_EVERY_SECONDS = 5
# The service rewrites all hosts on each host report, so a large inventory is reported less often.
SECONDS_PER_HOST = 0.002
FEW_HOSTS = 50


def load(variable: str, path: str) -> dict[str, Any]:
    return runpy.run_path(os.path.join(os.environ[variable], path))


def leave(name: str, text: str) -> None:
    """Writes a file for run.sh to read."""
    with open(os.path.join(os.environ["CONF_DIR"], "clusterops", name), "w", encoding="utf-8") as file:
        file.write(text)


def find_queue_manager() -> TaskQueueManager:
    """Finds our caller, the queue manager. Only it knows which failures were rescued and which hosts were cut short."""
    frame = inspect.currentframe()
    while not isinstance(frame.f_locals.get("self"), TaskQueueManager):
        frame = frame.f_back
    return frame.f_locals["self"]


def parts_of(result: Any) -> tuple[str, Any, dict[str, Any]]:
    """Returns a result's host, task and data. Their attributes are public only from Ansible 2.19."""
    if hasattr(result, "result"):
        return str(result.host.name), result.task, result.result
    return str(result._host.name), result._task, result._result


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "clusterops"
    CALLBACK_NEEDS_ENABLED = False

    def __init__(self) -> None:
        super().__init__()
        # Unset these, so that an ansible-playbook that a task starts is not mistaken for the step.
        self._title = os.environ.pop("CLUSTEROPS_PLAYBOOK", "")
        self._is_preliminary = bool(os.environ.pop("CLUSTEROPS_PRELIMINARY", ""))
        self.disabled = not self._title
        if self.disabled:
            return
        self._reporter = load("CLUSTEROPS_INPUTS", "report.py")["Reporter"]()
        self._ledger = load("CONF_DIR", "clusterops/ledger.py")["Ledger"]()
        self._details = load("CONF_DIR", "clusterops/details.py")
        self._hidden_downloads: dict[str, Any] = {}
        self._play: Any = None
        self._play_rows: dict[str, dict[str, str]] = {}
        self._tasks = 0
        self._task: tuple[str, float] | None = None
        self._ended: list[dict[str, Any]] = []
        self._started: dict[str, float] = {}
        self._results: list[dict[str, Any]] = []
        self._results_time = self._hosts_time = 0.0
        self._have_groups_changed = False

    def v2_playbook_on_start(self, playbook: Any) -> None:
        self._queue = find_queue_manager()
        self._plays = playbook.get_plays()
        self._play_rows.update((play._uuid, {"name": str(play.get_name()).strip()}) for play in self._plays)

    def v2_playbook_on_play_start(self, play: Any) -> None:
        """Ansible calls this for each batch of a serial play."""
        self._end_batch()
        is_new = self._play is None or self._play._uuid != play._uuid
        if is_new:
            self._send_plays(ended=self._play, begun=play)
        # Ansible forks for every task and host. A fork that collected the loaded playbook would copy its pages to do so.
        if is_new and os.environ.get("CLUSTEROPS_TUNING"):
            gc.freeze()
        self._play = play
        if is_new:
            self._ledger.begin_play(self._names(play.hosts, ignore_restrictions=True))
        if is_new or self._have_groups_changed:
            self._foresee()
        inventory = self._queue.get_inventory()
        batch = inventory.get_hosts(play.hosts)
        self._ledger.begin_batch([str(host.name) for host in batch], are_real=any(not h.implicit for h in batch))
        self._send_progress()
        self._send_hosts()

    def v2_playbook_on_task_start(self, task: Any, is_conditional: bool = False) -> None:
        self._end_task()
        self._tasks += 1
        self._task = (str(task.get_name()).strip(), time.monotonic())
        self._have_groups_changed |= task.action.endswith(("group_by", "add_host"))
        self._send_progress()
        self._send_hosts(is_urgent=False)

    def v2_playbook_on_handler_task_start(self, task: Any) -> None:
        self.v2_playbook_on_task_start(task)

    def v2_runner_on_start(self, host: Any, task: Any) -> None:
        self._started[str(host.name)] = time.monotonic()

    def v2_runner_on_ok(self, result: Any) -> None:
        host, _, data = parts_of(result)
        self._ledger.note_answer(host)
        self._note(result, "changed" if data.get("changed") else "ok")

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        host = parts_of(result)[0]
        is_final = self._ledger.is_new_failure(host, self._queue._stats.failures.get(host, 0))
        self._note(result, "ignored" if ignore_errors else "failed" if is_final else "rescued")

    def v2_runner_on_unreachable(self, result: Any) -> None:
        self._note(result, "unreachable")

    def v2_playbook_on_stats(self, stats: Any) -> None:
        self._end_batch()
        self._explain_downloads()
        stopped = self._stopped_hosts()
        if not stopped:
            self._ledger.end_run()
            self._send_plays(ended=self._play)
        elif self._have_groups_changed:
            self._foresee()
        self._send_progress()
        self._send_hosts()
        verdict = self._ledger.verdict(self._title, stopped)
        if not verdict or (self._is_preliminary and not stopped):
            return
        failure = {"reason": verdict.reason, "message": verdict.message}
        self._send("failure", {**failure, "deadHosts": self._ledger.dead_hosts()[:100] if verdict.is_failure else []})
        if not verdict.is_failure:
            return
        leave("failed", f"clusterops: {verdict.headline}\n")
        host, trouble = next(iter(verdict.troubles.items()), ("", None))
        unit = trouble and trouble.status == "Failed" and self._details["failed_unit_of"](trouble.task, trouble.message)
        if unit and trouble.message != self._details["HIDDEN"]:
            leave("failed-service.host", host)
            leave("failed-service.json", json.dumps({**failure, "unit": unit}))

    def _explain_downloads(self) -> None:
        """A callback gets a no_log result without its contents, so read those from the task's registered variable."""
        for name, task in self._hidden_downloads.items():
            host = self._queue.get_inventory().get_host(name)
            result = self._queue.get_variable_manager().get_vars(host=host, include_hostvars=False).get(task.register)
            if result:
                self._ledger.reword(name, str(task.get_name()).strip(), self._details["describe_download"](result))

    def _note(self, result: Any, status: str) -> None:
        host, task, data = parts_of(result)
        name, now = str(task.get_name()).strip(), time.monotonic()
        row = {"play": self._play_name(), "task": name, "host": host, "status": status}
        row["path"] = str(task.get_path()).replace(os.environ["INSTALLER_DIR"] + "/", "", 1)
        row["seconds"] = round(now - self._started.get(host, now), 3)
        is_trouble = status in ("failed", "unreachable")
        # A successful task's output is left out: it is not in the log either, and may hold a key.
        if status not in ("ok", "changed"):
            row.update(self._details["details_of"](data, is_hidden=task.no_log is True))
        if is_trouble:
            is_allowed = status == "unreachable" and host not in self._queue._unreachable_hosts
            self._ledger.note_trouble(host, status.capitalize(), name, row["message"], is_allowed)
        is_download = task.action.endswith("get_url") and "roles/download/" in row["path"]
        if status == "failed" and is_download and row["message"] == self._details["HIDDEN"] and task.register:
            self._hidden_downloads[host] = task
        self._results.append(row)
        if is_trouble or len(self._results) >= ROWS_AT_ONCE or now - self._results_time > RESULTS_EVERY_SECONDS:
            self._send_results()
        self._send_hosts(is_urgent=False)

    def _end_task(self) -> None:
        if self._task:
            self._ended.append({"task": self._task[0], "seconds": round(time.monotonic() - self._task[1], 2)})
        self._task = None
        self._send_results()

    def _end_batch(self) -> None:
        self._end_task()
        self._ledger.end_batch(self._stopped_hosts())

    def _stopped_hosts(self) -> set[str]:
        return {str(name) for name in (*self._queue._failed_hosts, *self._queue._unreachable_hosts)}

    def _play_name(self) -> str:
        return str(self._play.get_name()).strip() if self._play else ""

    def _names(self, pattern: Any, **options: bool) -> list[str]:
        return [str(host.name) for host in self._queue.get_inventory().get_hosts(pattern, **options)]

    def _foresee(self) -> None:
        """Records the hosts of later plays. A host has finished only if no later play targets it."""
        at = [play._uuid for play in self._plays].index(self._play._uuid)
        self._ledger.foresee(name for play in self._plays[at + 1 :] for name in self._foreseen_hosts(play))
        self._have_groups_changed = False

    def _foreseen_hosts(self, play: Any) -> Iterable[str]:
        """If the pattern names a group that does not exist yet, returns all hosts, since any may join it."""
        inventory = self._queue.get_inventory()
        with contextlib.suppress(Exception):
            pattern = play.hosts
            if "{" in str(pattern):
                variables = self._queue.get_variable_manager().get_vars(play=play)
                pattern = Templar(loader=self._queue.get_loader(), variables=variables).template(pattern)
            terms = [re.sub(r"^[!&]|\[[-:\d]+\]$", "", term) for term in split_host_pattern(pattern)]
            if all(term in inventory.groups or term in inventory.hosts or term == "localhost" for term in terms):
                return self._names(pattern, ignore_restrictions=True)
        return self._names("all", ignore_restrictions=True)

    def _send_progress(self) -> None:
        progress = {"play": self._play_name(), "tasks": self._tasks, "ended": self._ended}
        self._send("progress", {**progress, "task": self._task[0]} if self._task else progress)
        self._ended = []

    def _send_plays(self, ended: Any, begun: Any = None) -> None:
        now = datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        if ended:
            self._play_rows[ended._uuid]["endTime"] = now
        if begun:
            self._play_rows[begun._uuid].update(name=str(begun.get_name()).strip(), startTime=now)
        if not self._is_preliminary:
            self._send("plays", list(self._play_rows.values()))

    def _send_results(self) -> None:
        if self._results:
            self._send("results", self._results)
        self._results, self._results_time = [], time.monotonic()

    def _send_hosts(self, is_urgent: bool = True) -> None:
        size = self._ledger.size
        is_early = size > FEW_HOSTS and time.monotonic() - self._hosts_time < size * SECONDS_PER_HOST
        if self._is_preliminary or (is_early and not is_urgent):
            return
        rows = self._ledger.changed_rows(self._queue._stats.summarize)
        for at in range(0, len(rows), 500):
            self._send("hosts", rows[at : at + 500])
        self._hosts_time = time.monotonic()

    def _send(self, kind: str, data: object) -> None:
        # Another thread prints the workers' messages, and a report must not land in the middle of one.
        with getattr(self._display, "_lock", None) or contextlib.nullcontext():
            self._reporter.send(kind, data)
