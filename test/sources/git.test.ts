import { createHash, randomBytes } from "node:crypto";
import { chmodSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { findOnPath } from "../../src/service/embedded-redis/programs.ts";
import { loopbackCertificate } from "../support/certificates.ts";
import { GIT_LOGIN, type GitServer, serveGitOverSsh, startGitServer } from "../support/git.ts";
import { freePort, serveHttp } from "../support/http.ts";
import { hasAnsible, hasGit, hasOpenssl } from "../support/needs.ts";
import { type Rig, shell, startRig } from "../support/rig.ts";
import { hasTestbed } from "../support/testbed.ts";

const fromGit = (action: string, git: object) => ({
  actionType: action.endsWith(".yml") ? "playbook" : "shell",
  action,
  actionSource: "git",
  git,
});

const LOCAL = { inventory: "here ansible_connection=local\n", vars: { ansible_become: false } };
const BINARY = randomBytes(300_000);

/** A playbook that changes nothing, whose role is found only through the repository's own settings. */
async function pushProject(server: GitServer, name: string) {
  const repository = await server.repository(name);
  await repository.push({
    "ops/ansible.cfg": "[defaults]\nroles_path = ./my roles\n",
    "ops/plays/site.yml": "- {hosts: all, gather_facts: false, roles: [greet]}\n",
    "ops/my roles/greet/tasks/main.yml":
      "- debug: {msg: \"says {{ lookup('file', 'word') }} and {{ lookup('env', 'FROM_HOOK') }}\"}\n",
    "ops/my roles/greet/files/wörd": "hello",
    "ops/before.sh": "\uFEFF#!/bin/bash\r\nexport FROM_HOOK=$1\r\nsha256sum data.bin\r\n./tool\r\nls ..\r\n",
    "ops/tool": "#!/bin/sh\necho the tool ran\n",
    "ops/data.bin": BINARY,
    "ops/.gitattributes": "data.bin export-ignore\n",
    "elsewhere/large": "not taken",
  });
  chmodSync(join(repository.folder, "ops/tool"), 0o755);
  symlinkSync("wörd", join(repository.folder, "ops/my roles/greet/files/word"));
  return { git: { url: repository.url, path: "ops" }, commit: await repository.push({}) };
}

async function expectProjectRuns(rig: Rig, server: GitServer, name: string) {
  const { git, commit } = await pushProject(server, name);
  await rig.cluster(name, LOCAL);
  const status = await rig.run(name, {
    cluster: name,
    preHook: [{ ...fromGit("before.sh", git), extraArgs: "goodbye" }],
    ...fromGit("plays/site.yml", git),
    postHook: [shell('[[ $PWD -ef $INSTALLER_DIR && ! -v ANSIBLE_CONFIG ]]; echo "after $FROM_HOOK"')],
  });
  const output = await rig.output(name, "?follow=true");
  expect(status, output).toMatchObject({ phase: "Succeeded", steps: [{ commit }, { commit }, {}] });
  expect(output).toContain(`${createHash("sha256").update(BINARY).digest("hex")}  data.bin\nthe tool ran\nops\n`);
  expect(output).toMatch(/says hello and goodbye[\s\S]*after goodbye/);
}

describe.skipIf(!hasGit).concurrent("actions from a real Git server", () => {
  let server: GitServer;
  let rig: Rig;
  let plain: Awaited<ReturnType<GitServer["repository"]>>;
  beforeAll(async () => {
    server = await startGitServer();
    // It notes each argument list, those of git's helpers included.
    const git = `#!/bin/sh\nGIT_TRACE=${server.root}/trace exec ${findOnPath("git")[0]} "$@"\n`;
    writeFileSync(join(server.root, "git"), git, { mode: 0o755 });
    const allowed = ["--allowed-addresses", "http://127.0.0.1,https://localhost,ssh://localhost"];
    rig = await startRig("local", allowed, { PATH: `${server.root}:${process.env.PATH}` });
    await rig.cluster("c", { paused: true });
    plain = await server.repository("plain");
    await plain.push({ "run.sh": "echo plain" });
  });
  afterAll(async () => {
    await rig?.stop();
    await server?.stop();
  });

  const submit = (spec: object, query = "") =>
    rig.call("POST", `/operations${query}`, { body: { spec: { cluster: "c", ...spec } } });
  /** "200", or the status with the first fault. */
  async function verdict(git: object, action = "run.sh") {
    const { status, body } = await submit(fromGit(action, git), "?dryRun=true");
    const [fault] = body.errors ?? [];
    return status === 200 ? "200" : `${status} ${fault ? `${fault.path}: ${fault.message}` : body.code}`;
  }
  async function secret(stringData: object) {
    const name = `secret-${randomBytes(4).toString("hex")}`;
    await rig.apply({ kind: "Secret", metadata: { name }, stringData });
    return { name };
  }

  it.skipIf(!hasAnsible)("runs a playbook with its roles, and a script as a hook", () =>
    expectProjectRuns(rig, server, "project"),
  );

  it("pins a branch at submission, and makes the commit a part of the digest", async () => {
    const repository = await server.repository("pinned");
    const first = await repository.push({ "run.sh": "echo first; exit 1" });
    await rig.cluster("pinned", { paused: true });
    const spec = (revision: string) => ({ cluster: "pinned", ...fromGit("run.sh", { url: repository.url, revision }) });
    const { name } = (await submit(spec("main"))).body.metadata;
    expect((await submit(spec(first))).headers.get("clusterops-outcome")).toBe("unchanged");

    const second = await repository.push({ "run.sh": "echo second" });
    expect((await submit(spec("main"), "?dryRun=true")).body.outcome).toBe("created");
    await rig.patch("/clusters/pinned", { spec: { paused: false } });
    for (const [retry, commit, output] of [
      [undefined, first, "first\n"],
      [{}, first, "first\n"],
      [{ inputs: "current" }, second, "second\n"],
    ] as const) {
      if (retry) await rig.retry(name, retry);
      expect((await rig.ended(name)).steps).toMatchObject([{ action: "run.sh", commit }]);
      expect(await rig.output(name, "?follow=true")).toBe(output);
    }
  });

  it.for(["sha1", "sha256"])("finds tags, refs and earlier commits by %s", async (format) => {
    const repository = await server.repository(format, [`--object-format=${format}`]);
    const old = await repository.push({ "run.sh": "echo old" });
    await repository.git("tag", "--annotate", "--message", "First", "v1");
    await repository.git("push", "origin", "v1", "v1:refs/tags/both");
    const tip = await repository.push({ "run.sh": "echo new" }, "both");
    const commitOf = async (revision: string) =>
      (await submit(fromGit("run.sh", { url: repository.url, revision }))).body.status.steps[0].commit;
    const revisions = ["v1", await repository.git("rev-parse", "v1"), old.toUpperCase(), "refs/heads/both"];
    expect(await Promise.all(revisions.map(commitOf))).toEqual([old, old, old, tip]);
    expect(await verdict({ url: repository.url, revision: "both" })).toContain("is both a branch and a tag");
  });

  it("asks the server once for all the operations of a request, and not again for a commit", async () => {
    const repository = await server.repository("fleet");
    const revision = await repository.push({ "run.sh": "true" });
    const sessions = () => server.state.requests.filter((path) => path.startsWith("/fleet.git/info/refs")).length;
    const spec = { cluster: "fleet", ...fromGit("run.sh", { url: repository.url }) };
    await rig.cluster("fleet", { paused: true });
    await rig.apply(...[1, 2, 3].map((n) => ({ kind: "ClusterOperation", metadata: { name: `fleet-${n}` }, spec })));
    expect(await verdict({ url: repository.url, revision })).toBe("200");
    expect(sessions()).toBe(2);
  });

  it.for<[object, string, string]>([
    [
      { revision: "mian" },
      "run.sh",
      'spec.git.revision: The repository has no branch or tag "mian". Did you mean "main"?',
    ],
    [{ revision: "abc1234" }, "run.sh", "Give a commit's whole id."],
    [{ revision: "a".repeat(40) }, "run.sh", "spec.git.revision: 127.0.0.1 has no such commit"],
    [{ path: "run.sh" }, "run.sh", 'has no folder "run.sh".'],
    [{}, "rnu.sh", 'has no file "rnu.sh". Did you mean "run.sh"?'],
    [{}, "../run.sh", "spec.action: Commit"],
    [{ secretRef: { name: "absent" } }, "run.sh", "spec.git.secretRef: There is no Secret"],
  ])("names the fault in %j with %s", async ([git, action, fault]) => {
    const said = await verdict({ url: plain.url, ...git }, action);
    expect(said).toMatch(/^422 /);
    expect(said).toContain(fault);
  });

  it("tells an outage from a refusal", async () => {
    const failing = await serveHttp((_, response) => response.writeHead(502).end());
    expect(await verdict({ url: `${failing.url}/a.git` }).finally(() => failing.close())).toBe("503 GitUnavailable");
    expect(await verdict({ url: `http://127.0.0.1:${await freePort()}/a.git` })).toBe("503 GitUnavailable");
    expect(await verdict({ url: `${server.url}/absent.git` })).toMatch(
      /^422 spec.git.url: .* serves no Git repository/,
    );
  });

  it("obeys the allow-list, and follows no redirect but the one to .git", async () => {
    const barred = await server.repository("barred");
    await barred.push({ "run.sh": "true" });
    const { url } = barred;
    expect(await verdict({ url: url.replace("http:", "https:") })).toMatch(/^422 spec.git.url: .*--allowed-addresses/);
    const redirecting = await serveHttp((request, response) => {
      if (request.url?.startsWith("/plain.git")) server.listener(request, response);
      else response.writeHead(301, { location: `${url}/info/refs?service=git-upload-pack` }).end();
    });
    expect(await verdict({ url: `${redirecting.url}/moved` })).toMatch(/^422 spec.git.url: .* redirects/);
    expect(await verdict({ url: `${redirecting.url}/plain` })).toBe("200");
    redirecting.close();
    expect(server.state.requests.filter((path) => path.includes("barred"))).toEqual([]);
  });

  it("logs in over HTTP, and shows the credential to nobody", async () => {
    const { url, push } = await server.repository("private");
    const revision = await push({ "run.sh": "true" });
    expect((await submit(fromGit("run.sh", { url, secretRef: await secret(GIT_LOGIN) }))).status).toBe(202);
    for (const secretRef of [undefined, await secret({ token: "wrong" })]) {
      expect(await verdict({ url, revision, secretRef })).toMatch(/^422 spec.git.secretRef: .* wants a credential/);
    }
    expect(await verdict({ url, secretRef: await secret({ ...GIT_LOGIN, url: server.url }) })).toBe("200");
    expect(await verdict({ url, secretRef: await secret({ ...GIT_LOGIN, url: `${server.url}/priv` }) })).toContain(
      "is only for",
    );

    const trace = readFileSync(join(server.root, "trace"), "utf8");
    expect(trace).toContain(`git-remote-http ${url}`);
    const seen = [trace, rig.service.output(), ...(await rig.frozenTexts())].join();
    expect(seen).not.toContain(GIT_LOGIN.password);
    expect(seen).not.toContain(btoa(`${GIT_LOGIN.username}:${GIT_LOGIN.password}`));
  });

  it.skipIf(!hasOpenssl)("verifies a certificate, against a private authority if it is given", async () => {
    const certificate = loopbackCertificate();
    const https = await serveHttp(server.listener, certificate);
    const url = `https://localhost:${https.port}/plain.git`;
    expect(await verdict({ url })).toMatch(/^422 .* certificate that is not trusted/);
    expect(await verdict({ url, secretRef: await secret({ "ca.crt": certificate.cert }) })).toBe("200");
    https.close();
  });

  it("logs in over SSH, to a host whose key is known", async () => {
    const ssh = await serveGitOverSsh(server);
    const withSecret = async (change: object) =>
      verdict({ url: `${ssh.url}/plain.git`, secretRef: await secret({ ...ssh.secret, ...change }) });
    const keyOf = (keys: typeof ssh.secret) => keys["ssh-privatekey"];
    expect(await withSecret({ "ssh-privatekey": keyOf(ssh.secret).replaceAll("\n", "\r\n").trim() })).toBe("200");
    expect(await withSecret({ known_hosts: ssh.stranger.known_hosts })).toContain("has a host key that is not in");
    expect(await withSecret({ known_hosts: "" })).toContain("ssh-keyscan");
    expect(await withSecret({ "ssh-privatekey": keyOf(ssh.stranger) })).toContain("wants a credential");
    expect(await withSecret({ "ssh-privatekey": "no key" })).toContain("must be a private key");
    ssh.close();
  });

  it("refuses a folder or a fetch past its limit", async () => {
    const repository = await server.repository("large");
    const { url } = repository;
    await repository.push({
      "small/run.sh": "true",
      "dense/a": randomBytes(5.5 * 2 ** 20),
      ...Object.fromEntries(Array.from({ length: 65 }, (_, n) => [`wide/${n}`, Buffer.alloc(2 ** 20)])),
    });
    expect(await verdict({ url, path: "dense" })).toMatch(/^422 spec.git.path: .* 5 MiB when compressed/);
    expect(await verdict({ url, path: "wide" })).toMatch(/^422 spec.git.path: .* 64 MiB/);
    expect(await verdict({ url, path: "small" })).toBe("200");
    await repository.push({ huge: Buffer.alloc(65 * 2 ** 20) });
    await repository.git("--git-dir", repository.bare, "config", "pack.compression", "0");
    expect(await verdict({ url, path: "small" })).toMatch(/^422 spec.git.url: .* 64 MiB to fetch/);
  });

  it("is reached from the command line", async () => {
    await rig.cluster("cli");
    const words = [
      "run",
      "-c",
      "cli",
      "--git",
      plain.url,
      "--shell",
      "run.sh",
      "--post-hook",
      "shell+git:run.sh",
      "--name",
      "cli",
    ];
    expect(await rig.service.cli([...words, "--from-git", "--wait"])).toMatchObject({ code: 0 });
    expect(await rig.output("cli", "?follow=true")).toBe("plain\nplain\n");
  });

  it.skipIf(!hasTestbed)("runs the same in a Job, whose image has no git", async () => {
    const onKubernetes = await startRig("kubernetes");
    try {
      await expectProjectRuns(onKubernetes, server, "job");
    } finally {
      await onKubernetes.stop();
    }
  });
});
