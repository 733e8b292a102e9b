// Every action type, under the name that a spec's `actionType` gives it.

export { playbook } from "./ansible/playbook.ts";
export { hostCheck } from "./checks/host-check.ts";
export { nodeCheck } from "./checks/node-check.ts";
export { helm } from "./helm/helm.ts";
export { lifecycle } from "./lifecycle/lifecycle.ts";
export { shell } from "./shell/shell.ts";
export { ssh } from "./ssh/ssh.ts";
