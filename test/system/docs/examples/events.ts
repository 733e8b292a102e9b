import { json } from "node:stream/consumers";
import { expect, onTestFinished } from "vitest";
import { folderOf } from "../../../support/folder.ts";
import { serveHttp } from "../../../support/http.ts";
import { hasCurl, hasGit } from "../../../support/needs.ts";
import { shell } from "../../../support/rig.ts";
import { type Example, sampleOf } from "../example.ts";
import { STAND_IN, swap } from "../site.ts";
import { repositoryWith } from "./sources.ts";

export const events: Example[] = [
  {
    page: "docs/automations.md",
    marks: ["kind: Automation", "apply -f automation.yml"],
    needs: hasGit,
    async run(site, manifest, commands) {
      const { url } = await repositoryWith({ "site.yml": STAND_IN });
      await site.localEdge();
      const cwd = folderOf({ "automation.yml": swap(manifest, { "https://git.example/ops/fleet.git": url }) });
      expect(await site.sh(commands, { cwd })).toMatch(/automation\/edge-1 created.*\/hooks\/default\/edge-1\/push/s);
    },
  },
  {
    page: "docs/automations.md",
    marks: ["curl -X POST"],
    needs: hasCurl,
    async run(site, command) {
      const parameters = [{ name: "replicas", type: "integer", from: "body.replicas" }];
      const spec = {
        eventSources: [{ name: "built", webhook: { secretRef: { name: "hook" } } }],
        templates: [{ name: "scale", operation: shell("true", { cluster: "edge-1" }) }],
        triggers: [{ eventSource: "built", template: "scale", parameters }],
      };
      const HOOK_TOKEN = "0123456789abcdef".repeat(2);
      await site.localEdge();
      await site.apply(
        { kind: "Secret", metadata: { name: "hook" }, stringData: { token: HOOK_TOKEN } },
        { kind: "Automation", metadata: { name: "edge-1" }, spec },
      );
      await site.sh(swap(command, { "https://ops.example": site.service.url }), { env: { HOOK_TOKEN } });
      expect(await site.latest()).toMatchObject({ spec: { vars: { replicas: 3 } }, status: { phase: "Succeeded" } });
    },
  },
  {
    page: "docs/automations.md",
    marks: ["{follow: true}"],
    async run(site, commands) {
      await site.apply({ kind: "Cluster", metadata: { name: "edge-1" }, spec: { inventory: "[kube_node]\nnode1\n" } });
      await site.sh(commands);
      await expect.poll(async () => (await site.client.clusters.get("edge-1")).status.follow?.phase).toBe("Blocked");
    },
  },
  {
    page: "docs/notifiers.md",
    marks: ["kind: Notifier", '"timestamp"'],
    async run(site, manifest, sample) {
      const received: Record<string, unknown> = {};
      const receiver = await serveHttp((request, response) => {
        void json(request).then((body) => {
          received[request.url ?? ""] = body;
          response.end();
        });
      });
      onTestFinished(() => receiver.close());
      await site.applyText(swap(manifest, { "https://hooks.slack.com": receiver.url }));
      const spec = { type: "webhook", secretRef: { name: "hook" }, events: ["operation.failed"] };
      await site.apply(
        {
          kind: "Secret",
          metadata: { name: "hook" },
          stringData: { url: `${receiver.url}/hook`, token: "a".repeat(32) },
        },
        { kind: "Notifier", metadata: { name: "hook" }, spec },
      );
      await site.localEdge();
      await site.run("add-node4", shell("exit 2", { cluster: "edge-1" }));
      const varying = ["id", "timestamp", "message", "actionType", "action", "digest", "uid", "labels"];
      await expect
        .poll(() => received)
        .toEqual({
          "/hook": sampleOf(sample, varying),
          "/services/T000/B000/XXXX": expect.objectContaining({ text: expect.stringContaining("add-node4") }),
        });
    },
  },
];
