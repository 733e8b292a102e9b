import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";

/** Runs the module on an API where only the kubelet of "alive" renews its lease. Prints the calls that change anything. */
const PROGRAM = `
import itertools, json, runpy, sys, types
sys.modules["ansible.module_utils.basic"] = types.SimpleNamespace(AnsibleModule=None)
host = runpy.run_path("module_utils/clusterops_host.py")
nodes, kept = json.load(sys.stdin)
calls, clock = [], itertools.count()
def items(path):
    present = [name for name in nodes if name != "leaseless" or path.endswith("nodes")]
    return [{"metadata": {"name": name}, "spec": {"renewTime": next(clock) if name == "alive" else "then"}} for name in present]
host.update(items=items, kubectl=lambda *words: calls.append(" ".join(words)))
sys.modules["ansible.module_utils.clusterops_host"] = types.SimpleNamespace(**host)
runpy.run_path("library/clusterops_workloads.py")["delete_silent_nodes"]({"wanted": {"keepsNodes": kept}, "seconds": 0})
print(json.dumps(calls))
`;

test.each([
  ["nothing if every node belongs, silent or not", ["cp1", "w1"], []],
  ["nothing that has a running kubelet", ["cp1", "alive"], []],
  [
    "the silent nodes that do not belong",
    ["cp1", "alive", "old", "leaseless"],
    ["delete node --wait=false leaseless old"],
  ],
])("a restore deletes %s", (_name, nodes, calls) => {
  const input = JSON.stringify([nodes, ["cp1", "w1"]]);
  const cwd = "src/actions/lifecycle/playbooks";
  expect(JSON.parse(execFileSync("python3", ["-c", PROGRAM], { cwd, input, encoding: "utf8" }))).toEqual(calls);
});
