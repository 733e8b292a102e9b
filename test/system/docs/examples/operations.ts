import { readFileSync, symlinkSync } from "node:fs";
import { release } from "node:os";
import { join } from "node:path";
import { expect } from "vitest";
import { folderOf } from "../../../support/folder.ts";
import { pageOf, ROOT } from "../../../support/manual.ts";
import { hasAnsible, hasCurl } from "../../../support/needs.ts";
import { hasTestbed, loadImage, testbedEnv } from "../../../support/testbed.ts";
import { type Example, expectLines, sampleOf, sessionOf } from "../example.ts";
import { namespaceForTest, STAND_IN, serve, swap } from "../site.ts";

const phasesOf = ({ steps = [] }: { steps?: { phase: string }[] }) => steps.map(({ phase }) => phase).join(" ");

export const operations: Example[] = [
  {
    page: "README.md",
    marks: ["api() {"],
    needs: hasCurl,
    async run(site, commands) {
      const login = /export TOKEN=.*/.exec(site.service.output())?.[0];
      expect(await site.sh(`${login}\n${swap(commands, { "http://127.0.0.1:8080": site.service.url })}`)).toMatch(
        /exited with code 1\n.*"phase":"Failed","reason":"StepFailed".*\nready: true\n.*exited with code 0\n/s,
      );
      expect(await site.status("check")).toMatchObject({ phase: "Succeeded", attempt: 2 });
    },
  },
  {
    page: "docs/pods.md",
    marks: ["kind: Cluster"],
    async run(site, cluster) {
      await site.apply({ kind: "Secret", metadata: { name: "oslo-proxy" }, stringData: { url: "http://proxy.test" } });
      await site.applyText(cluster);
      const spec = { cluster: "oslo-1", actionType: "shell", action: 'echo "$NO_PROXY $HTTPS_PROXY"' };
      expect((await site.call("POST", "/operations?dryRun=true", { body: { spec } })).body.warnings).toEqual([
        expect.stringContaining("The local runner ignores the cluster's pod."),
      ]);
      await site.run("proxied", spec);
      expect(await site.output("proxied")).toBe(".oslo.example ********\n");
      expect(await site.sh("clusterops describe cluster oslo-1")).toMatch(/Pod: +nodes site=oslo; .*mirror at \/mnt/);
    },
  },
  {
    page: "docs/operations.md",
    marks: ["kind: Cluster\n", "ansible-playbook -i"],
    needs: hasAnsible,
    async run(site, manifest, command) {
      const local = swap(manifest, { "ansible_user=root": "ansible_connection=local" });
      const [, { plan }] = await site.applyText(local, "?dryRun=true");
      const filled = swap(command, { "hosts.yml": "hosts.ini", PLAYBOOK: "scale.yml", EXTRA_ARGS: "--limit=node4" });
      expect(plan.steps[1].hosts).toEqual(["node4"]);
      // This cluster has no key and the operation no variables, so the parts in brackets fall away.
      expect(plan.steps[1].command).toContain(
        filled
          .replace(/\[.*\]/g, "")
          .replace(/\s+/g, " ")
          .trim(),
      );
      await site.applyText(local);
      expect(phasesOf(await site.ended("add-node4"))).toBe("Succeeded Succeeded Skipped");
    },
  },
  {
    page: "docs/artifacts.md",
    marks: ["name: report-1", "--dir report/", "name: read-report-1", "--artifact report-1/", "delete artifacts"],
    async run(site, report, downloads, reader, run, deletion) {
      await site.cluster("demo");
      await site.applyText(report);
      await site.ended("report-1");
      const kept = String(await site.download("report-1", "uname.txt"));
      expect(kept).toContain(release());
      const cwd = folderOf();
      expect(await site.sh(downloads, { cwd })).toMatch(
        new RegExp(`^ *${kept.length}$.*^report-1 +1 +uname.txt`, "ms"),
      );
      for (const path of ["uname.txt", "report/uname.txt"]) expect(readFileSync(join(cwd, path), "utf8")).toBe(kept);
      await site.applyText(reader);
      await site.ended("read-report-1");
      expect(await site.output("read-report-1")).toBe(kept);
      expect(await site.sh(`${run}${deletion}`)).toContain(kept);
      expect(await site.artifacts("report-1")).toEqual([]);
    },
  },
  {
    page: "docs/ansible.md",
    marks: ["--hosts unfinished"],
    needs: hasAnsible,
    async run(site, block) {
      await site.localEdge();
      const { commands, shown } = sessionOf(block);
      // The first line is progress, which a run this short may be over before it shows.
      expectLines(await site.sh(commands, { failures: 1 }), shown.slice(1));
      expect(await site.status("upgrade")).toMatchObject({ phase: "Succeeded", limits: [{ hostCount: 1 }] });
    },
  },
  {
    page: "docs/guard-rails.md",
    marks: ["EtcdQuorumLost"],
    async run(site, block) {
      await site.cluster("edge-1", { inventory: "[kube_control_plane]\ncp[1:3]\n[etcd]\ncp[1:3]\n" });
      const { commands, shown } = sessionOf(block);
      expectLines(await site.sh(commands, { failures: 1 }), shown);
    },
  },
  {
    page: "docs/api.md",
    marks: ["Unprocessable Entity"],
    async run(site, sample) {
      await site.localEdge();
      const body = "spec:\n  cluster: edge-1\n  actionType: shell\n  prehook: []\n  action: date\n";
      expect((await site.call("POST", "/operations", { body })).body).toEqual(sampleOf(sample, []));
    },
  },
  {
    page: "docs/approvals.md",
    marks: ["protection:", "maintenance:"],
    async run(site, protection, maintenance) {
      const [{ outcome }] = await site.applyText(`kind: Cluster\nmetadata: {name: b}\n${maintenance}`);
      expect(outcome).toBe("created");
      await site.applyText(`kind: Cluster\nmetadata: {name: a}\n${protection}`);
      await site.submit("held", { cluster: "a", actionType: "shell", action: "true" });
      await site.reaches("held", { reason: "AwaitingApproval" });
    },
  },
  {
    page: "docs/attention.md",
    marks: ["get attention"],
    async run(site, commands) {
      await site.applyText("kind: Cluster\nmetadata: {name: a}");
      await site.submit("add-node4", { cluster: "a", actionType: "shell", action: "false" });
      await site.reaches("add-node4", { phase: "Failed" });
      expect(await site.sh(commands)).toMatch(/Failed +operation\/add-node4 .*operation\/add-node4 dismissed/s);
    },
  },
  {
    page: "docs/cli.md",
    marks: ["apply -f examples/demo --wait"],
    async run(site, commands) {
      expect(await site.sh(commands, { cwd: ROOT, failures: 1 })).toMatch(/\(attempt 2\).*both have the address/s);
      expect(await site.status("hosts-file")).toMatchObject({ phase: "Succeeded", attempt: 2 });
    },
  },
  {
    page: "docs/cli.md",
    marks: ["error: 2 faults"],
    async run(site, shown) {
      const cwd = folderOf({
        "fleet/edge-1.yml": "kind: Cluster\nmetadata:\n  name: edge-1\nspec:\n  vars:\n    a: 1\n\n  pasued: true\n",
        "fleet/upgrade.yml":
          "kind: ClusterOperation\nmetadata:\n  name: upgrade\nspec:\n  cluster: edge-1\n  actionType: shell\n  action: 1\n",
      });
      expect(await site.sh("clusterops apply -f fleet", { cwd, failures: 1 })).toContain(shown);
    },
  },
  {
    page: "docs/cli.md",
    marks: ["A secret changed.", "--prune -l repo=fleet"],
    async run(site, shown, commands) {
      const metadata = { name: "edge-1", labels: { repo: "fleet" } };
      const cluster = (vars: object) => ({ kind: "Cluster", metadata, spec: { vars } });
      await site.apply(cluster({ db_password: "first", ntp_enabled: false }));
      await site.apply({ kind: "ConfigMap", metadata });
      const cwd = folderOf({
        "fleet/edge-1.json": JSON.stringify(cluster({ db_password: "second", ntp_enabled: true })),
      });
      expect(await site.sh("clusterops plan -f fleet", { cwd })).toContain(shown);
      expect(await site.sh(`${commands}\ncat comment.md`, { cwd })).toMatch(
        /configmap\/edge-1 pruned.*\*\*pruned\*\*/s,
      );
    },
  },
  {
    page: "docs/cli.md",
    marks: ["--name add-node4"],
    needs: hasAnsible,
    async run(site, command) {
      await site.localEdge();
      await site.apply({
        kind: "ConfigMap",
        metadata: { name: "hooks", namespace: "ops" },
        data: { "drain.sh": "true" },
      });
      await site.sh(command);
      expect(phasesOf(await site.status("add-node4"))).toBe("Succeeded Succeeded Succeeded");
    },
  },
  {
    page: "docs/cli.md",
    marks: ["import { Client }"],
    async run(site, program) {
      await site.cluster("demo");
      const cwd = folderOf({
        "program.mts": swap(program, { "http://127.0.0.1:8080": site.service.url }),
        "node_modules/.keep": "",
      });
      symlinkSync(ROOT, join(cwd, "node_modules/clusterops"));
      symlinkSync(join(ROOT, "node_modules/@types"), join(cwd, "node_modules/@types"));
      const compile = `"${ROOT}node_modules/.bin/tsc" --strict --skipLibCheck --module nodenext --types node program.mts`;
      const env = { CLUSTEROPS_TOKEN: site.service.token };
      expect(await site.sh(`${compile}\nnode program.mjs`, { cwd, env })).toMatch(/\nhello\n.*\nSucceeded\n$/);
    },
  },
  {
    page: "docs/kubean.md",
    marks: ["AllInOne.yml"],
    needs: hasTestbed,
    async run(site, block) {
      const playbooks = ["ping", "disable-firewalld", "cluster", "cluster-info"];
      const overlay = folderOf(Object.fromEntries(playbooks.map((name) => [`kubespray/${name}.yml`, STAND_IN])));
      const [namespace] = await Promise.all([namespaceForTest(), loadImage("testbed.local/manual:v0.37.0", overlay)]);
      const [command, ...commands] = swap(block, { "kubean-system": namespace }).split("\n");
      const manifest = swap(pageOf("examples/kubean/install.yml"), {
        "ghcr.io/kubean-io/spray-job:v0.37.0": "testbed.local/manual",
        "192.0.2.": "127.0.0.",
      });
      const service = await serve(command, testbedEnv);
      await site.sh(commands.join("\n"), { service, cwd: folderOf({ "AllInOne.yml": manifest }) });
      const { status } = await service.client.operations.get("edge-2-install");
      expect(phasesOf(status)).toBe("Succeeded Succeeded Succeeded Succeeded");
    },
  },
];
