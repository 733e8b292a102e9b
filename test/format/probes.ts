// What the generator and the tests both send.
import type { Webhook } from "./fixture.ts";

/** It connects to no host. It makes a credential as Kubespray does, and fails on node2 if told to, but for a retry. */
export const PLAYBOOK = `- name: Install
  hosts: all
  gather_facts: false
  tasks:
    - name: Make a credential
      ansible.builtin.debug:
        msg: "{{ lookup('password', lookup('env', 'CONF_DIR') + '/credentials/join.creds') | hash('sha256') }}"
      run_once: true
    - name: Check the disk
      ansible.builtin.assert:
        that: not (full | default(false)) or inventory_hostname != 'node2' or ansible_limit is defined
        fail_msg: No space left on device
        quiet: true
`;

/** Prints a cluster's secrets in a form that the log does not mask, and then its colour. */
export const HASH_SECRETS = `sha256sum <"$AUTH_DIR/ssh-privatekey"
sed -n 's/^db_password: //p' "$CONF_DIR/group_vars.yml" | tr -d '"\\n' | sha256sum
grep colour "$CONF_DIR/group_vars.yml"`;

export async function deliver(url: string, { path, headers, body }: Webhook) {
  const reply = await fetch(url + path, {
    method: "POST",
    headers: { "content-type": "application/json", ...headers },
    body,
  });
  return { status: reply.status, body: JSON.parse(await reply.text()) };
}
