import { expect, it } from "vitest";
import { readRemote } from "../../src/sources/git/remote.ts";
import { isRecentGit } from "../../src/sources/git/run-git.ts";
import { gitSourceSchema } from "../../src/sources/git/schema.ts";

it.each([
  ["https://Git.Example.com./a/b.git/", "https://git.example.com/a/b.git", "https://git.example.com/a/b.git"],
  ["http://0x7f.1:81/a/../b", "http://127.0.0.1:81/b", "http://127.0.0.1:81/b"],
  ["git@example.com:a/b.git", "git@example.com:a/b.git", "ssh://git@example.com/a/b.git"],
  ["git@example.com:/srv/a/../b", "git@example.com:/srv/b", "ssh://git@example.com/srv/b"],
  ["ssh://git@[::1]:2222/~me/b", "ssh://git@[::1]:2222/~me/b", "ssh://git@[::1]:2222/~me/b"],
])("git and the allow-list are given the same place for %s", (given, address, url) => {
  expect(readRemote(given)).toMatchObject({ address, url });
});

it.each([
  ...[
    "/srv/a.git",
    "file:///srv/a.git",
    "ext::true",
    "git://example.com/a",
    "--help",
    "ssh://-v/a",
    "ssh://-v@example.com/a",
    "git@example.com:-v",
    "ssh://example.com/a/%2e%2e%2fb",
    "https://token@example.com/a",
    "https://me:secret@example.com/a",
    "https://example.com/a?b",
    "https://example.com",
  ].map((url) => ({ url })),
  ...["--all", "main~1", "a:b", "v*", "a b", ""].map((revision) => ({ revision })),
  ...["../a", "a/../..", "a\nb"].map((path) => ({ path })),
])("%j is refused", (fields) => {
  const { error } = gitSourceSchema.safeParse({ url: "https://example.com/a", ...fields });
  expect(error?.issues).toMatchObject([{ path: Object.keys(fields) }]);
});

it("a git that cannot be held to an address is too old", () => {
  const versions = ["", "git version 2.34.1", "git version 2.37.0", "git version 2.39.5 (Apple Git-154)", "3.0.0"];
  expect(versions.map(isRecentGit)).toEqual([false, false, true, true, true]);
});
