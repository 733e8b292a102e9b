import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import type { IncomingMessage, RequestListener, ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import ssh2 from "ssh2";
import { removeFolder } from "./folder.ts";
import { serveHttp } from "./http.ts";

const run = promisify(execFile);

export const GIT_LOGIN = { username: "reader", password: "git-password-Qz7" };
const AUTHORIZATION = `Basic ${Buffer.from(`${GIT_LOGIN.username}:${GIT_LOGIN.password}`).toString("base64")}`;

/**
 * Real repositories, served by git's own HTTP backend on loopback. One whose name starts with "private" wants
 * `GIT_LOGIN`. Skip the suite unless `hasGit`.
 */
export async function startGitServer() {
  const root = mkdtempSync(join(tmpdir(), "clusterops-repositories-"));
  const env = { PATH: process.env.PATH, HOME: root, GIT_CONFIG_NOSYSTEM: "1" };
  writeFileSync(
    join(root, ".gitconfig"),
    "[user]\nname = Test\nemail = test@localhost\n[init]\ndefaultBranch = main\n",
  );
  const state = { isDown: false, requests: [] as string[] };

  const listener: RequestListener = (request, response) => {
    const path = request.url ?? "";
    state.requests.push(path);
    const isRefused = path.startsWith("/private") && request.headers.authorization !== AUTHORIZATION;
    if (state.isDown) response.writeHead(503).end();
    else if (isRefused) response.writeHead(401, { "www-authenticate": 'Basic realm="git"' }).end();
    else void serveCgi(request, response, { ...env, GIT_PROJECT_ROOT: root, GIT_HTTP_EXPORT_ALL: "1" });
  };
  const http = await serveHttp(listener);

  return {
    url: http.url,
    root,
    env,
    listener,
    /** Set `isDown` for an outage. */
    state,
    async repository(name: string, initFlags: string[] = []) {
      const [bare, folder] = [join(root, `${name}.git`), join(root, `${name}.work`)];
      const git = async (...args: string[]) => (await run("git", args, { cwd: folder, env })).stdout.trim();
      mkdirSync(folder);
      await git("init", "--bare", ...initFlags, bare);
      await git("init", ...initFlags);
      await git("remote", "add", "origin", bare);
      return {
        url: `${http.url}/${name}.git`,
        /** Where a test may put hooks/post-receive. */
        bare,
        folder,
        /** Runs in the working copy, whose remote is `origin`. */
        git,
        /** Commits these files beside the earlier ones, and pushes. Returns the commit. */
        push: async (files: Record<string, string | Buffer>, branch = "main") => {
          for (const [path, contents] of Object.entries(files)) {
            mkdirSync(dirname(join(folder, path)), { recursive: true });
            writeFileSync(join(folder, path), contents);
          }
          await git("add", "--all");
          await git("commit", "--allow-empty", "--message", "Change the files");
          await git("push", "--force", "origin", `HEAD:refs/heads/${branch}`);
          return git("rev-parse", "HEAD");
        },
      };
    },
    async stop() {
      http.close();
      await removeFolder(root);
    },
  };
}

export type GitServer = Awaited<ReturnType<typeof startGitServer>>;

async function serveCgi(request: IncomingMessage, response: ServerResponse, env: NodeJS.ProcessEnv) {
  const { pathname, search } = new URL(request.url ?? "", "http://localhost");
  const variables = {
    ...env,
    REQUEST_METHOD: request.method,
    PATH_INFO: pathname,
    QUERY_STRING: search.slice(1),
    CONTENT_TYPE: request.headers["content-type"],
    HTTP_CONTENT_ENCODING: request.headers["content-encoding"],
    GIT_PROTOCOL: request.headers["git-protocol"]?.toString(),
  };
  const child = spawn("git", ["http-backend"], { env: variables, stdio: ["pipe", "pipe", "ignore"] });
  request.pipe(child.stdin).on("error", () => undefined);
  const output = Buffer.concat(await child.stdout.toArray());
  const end = output.indexOf("\r\n\r\n");
  const lines = String(output.subarray(0, end)).split("\r\n");
  const { Status = "200", ...headers } = Object.fromEntries(lines.map((line) => line.split(": ")));
  response.writeHead(Number.parseInt(Status, 10), headers).end(output.subarray(end + 4));
}

/** The same repositories over SSH. It speaks Git's first protocol, as a server does that takes no variables. */
export async function serveGitOverSsh({ root, env }: GitServer) {
  const keyPair = async (name: string) => {
    await run("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f", join(root, name)]);
    return { secret: readFileSync(join(root, name), "utf8"), known: readFileSync(join(root, `${name}.pub`), "utf8") };
  };
  const [host, user, stranger] = await Promise.all([keyPair("host"), keyPair("user"), keyPair("stranger")]);
  const server = new ssh2.Server({ hostKeys: [host.secret] }, (client) => {
    client.on("error", () => undefined);
    client.on("authentication", (login) => {
      const isKnown = login.method === "publickey" && user.known.includes(login.key.data.toString("base64"));
      if (isKnown) login.accept();
      else login.reject(["publickey"]);
    });
    client.on("session", (open) =>
      open().on("exec", (accept, _reject, { command }) => {
        const channel = accept();
        const child = spawn("git", ["upload-pack", join(root, /'(.*)'/.exec(command)?.[1] ?? "")], { env });
        channel.pipe(child.stdin).on("error", () => undefined);
        child.stdout.pipe(channel, { end: false });
        child.stderr.pipe(channel.stderr, { end: false });
        child.on("close", (code) => {
          channel.exit(code ?? 1);
          channel.end();
        });
      }),
    );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as AddressInfo;
  const knownAs = (key: string) => `[localhost]:${port} ${key}`;
  return {
    url: `ssh://git@localhost:${port}`,
    secret: { "ssh-privatekey": user.secret, known_hosts: knownAs(host.known) },
    stranger: { "ssh-privatekey": stranger.secret, known_hosts: knownAs(stranger.known) },
    close: () => server.close(),
  };
}
