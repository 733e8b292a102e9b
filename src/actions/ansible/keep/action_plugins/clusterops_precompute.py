"""Works out Kubespray's `downloads` once, for the playbook that follows to take as an extra variable.

Ansible renders all of a variable whenever a task reads any part of it. `downloads` holds hundreds of templates, and
each download reads it a dozen times. A value is replaced only if every host gets the same, and the playbook can
change nothing that it depends on. Any other keeps its template.
"""

from __future__ import annotations

import json
import os
import re
import runpy
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Iterator

from ansible import constants
from ansible.errors import AnsibleActionFail, AnsibleError
from ansible.plugins.action import ActionBase
from jinja2 import Environment, nodes

OUTBOX = runpy.run_path(os.path.join(os.path.dirname(os.path.dirname(__file__)), "outbox.py"))
FOLDER = Path(os.environ["AUTH_DIR"], "precomputed")

FACTS = ("ansible_architecture", "ansible_system")
TEMPLATE = re.compile(r"\{[{%#]")
# These may differ from one task to the next, or lead to variables that a template does not name.
UNSTEADY = re.compile(
    r"(ansible|role|play|playbook)_.*|hostvars|vars|groups|group_names|item|omit|"
    r"lookup|query|q|now|\|.*(random|shuffle).*"
)
# It takes any key for a variable's name. That is too many, which only leaves more templates.
ASSIGNMENT = re.compile(r"""(\w+)["']?(?::\s|=(?!=))|\b(?:register|loop_var|index_var): +["']?(\w+)""")
NO_VARIABLES = {"templates", "files", "molecule"}


def assigned_in(root: Path, defaults: Path) -> set[str]:
    """Returns the names that Kubespray may set while it runs, or that another role has its own default for."""
    folders = [*(root / name for name in ("roles", "playbooks", "group_vars", "host_vars")), *constants.DEFAULT_ROLES_PATH]
    files = {*root.glob("*.y*ml")}
    for folder in map(Path, folders):
        files.update(path for path in folder.rglob("*") if NO_VARIABLES.isdisjoint(path.relative_to(folder).parts))
    loaded = {defaults / "defaults", defaults / "vars"}
    texts = (path.read_text(errors="replace") for path in files if may_set_variables(path, loaded))
    return {key or name for text in texts for key, name in ASSIGNMENT.findall(re.sub(r"(?m)^\s*#.*", "", text))}


def may_set_variables(path: Path, loaded: set[Path]) -> bool:
    return path.suffix in ("", ".yml", ".yaml", ".json") and path.is_file() and loaded.isdisjoint(path.parents)


def names_in(value: Any) -> Iterator[str]:
    """Yields the variables that a value's templates use, and their filters, each after a bar."""
    if isinstance(value, (Mapping, list)):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from names_in(part)
    elif isinstance(value, str) and TEMPLATE.search(value):
        for node in Environment().parse(value).find_all((nodes.Name, nodes.Filter)):
            yield node.name if isinstance(node, nodes.Name) else f"|{node.name}"


def shared(template: Any, values: list[Any]) -> Any:
    if isinstance(template, Mapping):
        return {key: shared(part, [value[key] for value in values]) for key, part in template.items()}
    return values[0] if all(value == values[0] for value in values) else template


class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None) -> dict:
        super().run(tmp, task_vars)
        if self._task.args["what"] == "resolve":
            self._resolve({**task_vars, **self._platform(task_vars)})
        else:
            self._merge()
        return {"changed": False}

    def _platform(self, variables: dict[str, Any]) -> dict[str, str]:
        """A `setup` task would cache which Python it found, and Kubespray may yet give the host another."""
        result = self._execute_module("ansible.legacy.setup", {"gather_subset": "!all,!min,platform"}, task_vars=variables)
        self._remove_tmp_path(self._connection._shell.tmpdir)
        facts = {name: result.get("ansible_facts", {}).get(name) for name in FACTS}
        if any(not fact or variables.get(name, fact) != fact for name, fact in facts.items()):
            raise AnsibleActionFail("The host's platform is not certain.")
        return facts

    def _resolve(self, variables: dict[str, Any]) -> None:
        self._templar.available_variables = variables
        defaults = Path(os.environ["CLUSTEROPS_DEFAULTS"])
        assigned = assigned_in(defaults.parent.parent, defaults)
        known = dict.fromkeys(FACTS, True)

        def is_steady(name: str) -> bool:
            if name not in known:
                # A variable that depends on itself finds this answer.
                known[name] = False
                is_own = name not in assigned and not UNSTEADY.fullmatch(name)
                known[name] = is_own and all(map(is_steady, names_in(variables.get(name))))
            return known[name]

        def resolved(template: Any) -> Any:
            if isinstance(template, Mapping):
                return {key: resolved(part) for key, part in template.items()}
            if not all(map(is_steady, names_in(template))):
                return template
            try:
                value = self._templar.template(template)
            except AnsibleError:
                return template
            # The playbook would render such a value a second time.
            return template if isinstance(value, str) and TEMPLATE.search(value) else value

        if "downloads" in assigned:
            raise AnsibleActionFail("Kubespray sets downloads itself.")
        text = json.dumps([variables["downloads"], resolved(variables["downloads"])])
        OUTBOX["write_private"](str(FOLDER / "hosts" / uuid.uuid4().hex), text)

    def _merge(self) -> None:
        templates, values = zip(*(json.loads(text) for text in {path.read_text() for path in (FOLDER / "hosts").iterdir()}))
        if any(template != templates[0] for template in templates):
            raise AnsibleActionFail("The hosts have their own downloads.")
        OUTBOX["write_private"](str(FOLDER / "downloads.json"), json.dumps({"downloads": shared(templates[0], values)}))
