import { describe, expect, test } from "vitest";
import { installersAmong } from "../../../src/fleet/versions/installers.ts";
import { artifactSets, manifests } from "../../../src/fleet/versions/kinds.ts";
import { versionsFrom } from "../../../src/fleet/versions/reachable.ts";

const MIRROR = "mirror.example:5000/kubean-io/spray-job";
const OWN = `${MIRROR}:own`;
const DIGEST = `sha256:${"a".repeat(64)}`;
const kube = (versionRange: string[]) => [{ name: "kube", defaultVersion: versionRange[0], versionRange }];

function manifest(release: string, versions: string[], { kubeanVersion = "", localAvailable = {} } = {}) {
  const labels = { "kubean.io/sprayRelease": release };
  const annotations = release === "master" ? {} : { ...labels, "kubean.io/sprayCommit": "abc" };
  const body = { spec: { kubeanVersion, components: kube(versions) }, status: { localAvailable } };
  return { metadata: { name: `m-${release}`, labels, annotations }, state: manifests.summarize(body) };
}

const set = (release: string | undefined, versions: string[]) => ({
  metadata: { labels: release && { "kubean.io/sprayRelease": release } },
  state: artifactSets.summarize({ spec: { items: kube(versions) } }),
});

const facts = (release: string, kubeVersions: string[]) => ({
  release,
  kubeVersions,
  defaultKubeVersion: kubeVersions[0],
  versionPrefix: "",
});

const among = ({ images = {}, ...rest }, own: object = { image: OWN }) =>
  installersAmong({ manifests: [], artifactSets: [], ...rest, images: new Map(Object.entries(images)) }, own, "latest");
const offersAmong = (...given: Parameters<typeof among>) => among(...given).map(({ offer }) => offer);

describe("a Manifest's image", () => {
  const named = (kubesprayImage: string) => manifest("2.31", ["1.35.4"], { localAvailable: { kubesprayImage } });
  const [annotated, bare] = [manifest("2.31", ["1.35.4"]), manifest("master", ["1.35.4"])];
  const PUBLIC = "ghcr.io/kubean-io/spray-job";
  test.each([
    ["is its release and commit, beside the cluster's own", annotated, OWN, `${MIRROR}:2.31-abc`],
    ["is beside an own image that is pinned", annotated, `${MIRROR}@${DIGEST}`, `${MIRROR}:2.31-abc`],
    [
      "is kubean's version without annotations",
      manifest("master", ["1.35.4"], { kubeanVersion: "v1" }),
      OWN,
      `${MIRROR}:v1`,
    ],
    ["is public for a cluster with no image", annotated, undefined, `${PUBLIC}:2.31-abc`],
    ["is public beside Kubespray's own image", annotated, "a.example/kubespray:v2.30.0", `${PUBLIC}:2.31-abc`],
    ["moves to the mirror of its repository", named("b.example/spray-job:x"), OWN, `${MIRROR}:x`],
    ["keeps its digest in the mirror", named(`b.example/spray-job@${DIGEST}`), OWN, `${MIRROR}@${DIGEST}`],
    ["stays where it is under another name", named("b.example/other"), OWN, "b.example/other:latest"],
    ["is derived if kubean left the tag empty", named("b.example/spray-job:"), OWN, `${MIRROR}:2.31-abc`],
    ["is none if nothing names it", bare, OWN, undefined],
    ["is not offered with no versions", manifest("2.31", ["default", "1.35"]), OWN, undefined],
  ])("%s", (_, given, image, expected) => {
    expect(offersAmong({ manifests: [given] }, { image })[1]?.image).toBe(expected);
  });
});

describe("the installers", () => {
  test("are the cluster's own, the Manifests', and then those of its repository that have run", () => {
    const run = facts("2.29.0", ["1.33.5"]);
    const images = {
      [`${MIRROR}:b`]: run,
      [`${MIRROR}:a`]: run,
      [`${MIRROR}:empty`]: undefined,
      [`${MIRROR}-x:a`]: run,
    };
    const offers = offersAmong({ manifests: [manifest("2.31", ["1.35.4"])], images });
    expect(offers.map(({ image }) => image)).toEqual([undefined, `${MIRROR}:2.31-abc`, `${MIRROR}:a`, `${MIRROR}:b`]);
    expect(offers[0]).toEqual({ versionPrefix: "", isUnread: true });
  });

  test.each([`${MIRROR}:2.27-abc`, `${MIRROR}:2.27-abc@${DIGEST}`, `${MIRROR}:v0.2`])(
    "have the versions of a Manifest until they have run: %s",
    (image) => {
      const described = [manifest("2.27", ["v1.31.4", "v1.30.8"], { kubeanVersion: "v0.2" })];
      expect(offersAmong({ manifests: described }, { image })[0]).toEqual({
        ...facts("2.27", ["1.31.4", "1.30.8"]),
        versionPrefix: "v",
        isUnread: false,
      });
      const read = facts("2.27.1", ["1.31.9"]);
      expect(offersAmong({ manifests: described, images: { [image]: read } }, { image })[0]).toMatchObject(read);
    },
  );

  test("are only the folder on the local runner, with what the site holds", () => {
    const catalogue = { manifests: [manifest("2.31", ["1.35.4"])], artifactSets: [set("2.30", ["v1.34.2"])] };
    expect(offersAmong(catalogue, { folder: { facts: facts("2.30.0", ["1.34.3", "1.34.2"]) } })).toEqual([
      facts("2.30.0", ["1.34.2"]),
    ]);
  });

  const [all, recorded] = [["1.35.4", "1.35.3", "1.34.7"], { localAvailable: { components: kube(["1.35.3"]) } }];
  test.each([
    ["all online", manifest("2.31", all), [], all],
    [
      "what the sets hold together",
      manifest("2.31", all),
      [set("2.31", ["v1.34.7"]), set("2.31", ["1.35.3", "1.9.9"])],
      ["1.35.3", "1.34.7"],
    ],
    [
      "what a set with no label holds",
      manifest("master", all, { kubeanVersion: "v1" }),
      [set(undefined, ["1.34.7"])],
      ["1.34.7"],
    ],
    ["nothing if only other releases have sets", manifest("2.31", all), [set("2.30", all)], []],
    ["what kubean recorded", manifest("2.31", all, recorded), [], ["1.35.3"]],
    [
      "what the sets hold, over what kubean recorded",
      manifest("2.31", all, recorded),
      [set("2.31", ["1.34.7"])],
      ["1.34.7"],
    ],
  ])("offer %s", (_, given, sets, expected) => {
    const images = { [OWN]: facts("2.29.0", ["1.33.5"]) };
    const [own, other] = offersAmong({ manifests: [given], artifactSets: sets, images });
    expect([own.kubeVersions, other.kubeVersions, other.defaultKubeVersion]).toEqual([
      ["1.33.5"],
      expected,
      expected[0],
    ]);
  });
});

describe("the way to a version", () => {
  const images = { [OWN]: facts("2.28.0", ["1.32.5", "1.32.3", "1.31.9"]) };
  const [next, last] = [manifest("2.29", ["1.33.5", "1.33.4", "1.32.5"]), manifest("2.30", ["1.34.3", "1.33.5"])];
  const [whole, gap] = [{ images, manifests: [last, next] }, { manifests: [manifest("2.30", ["1.34.3"])] }];
  const offline = { ...whole, artifactSets: [set("2.29", ["1.33.4"]), set("2.30", ["1.34.3"]), set("2.28", [])] };
  test.each([
    ["is empty where the cluster is", whole, ["1.32.3"], "1.32.3", []],
    ["prefers the cluster's own installer", whole, ["1.32.3"], "1.32.5", ["1.32.5 own"]],
    ["passes each minor version", whole, ["1.31.9"], "1.34.3", ["1.32.5 own", "1.33.5 2.29-abc", "1.34.3 2.30-abc"]],
    ["finishes a hop that has begun", whole, ["1.32.3", "1.33.4"], "1.34.3", ["1.33.4 2.29-abc", "1.34.3 2.30-abc"]],
    ["is one install with no cluster", whole, [], "1.34.3", ["1.34.3 2.30-abc"]],
    ["passes only what the site holds", offline, ["1.32.3"], "1.34.3", ["1.33.4 2.29-abc", "1.34.3 2.30-abc"]],
    ["is empty at a version that the site no longer holds", offline, ["1.32.3"], "1.32.3", []],
    ["does not lead back", whole, ["1.32.3", "1.33.4"], "1.32.5", "VersionDowngraded"],
    ["needs the version's files", offline, ["1.32.3"], "1.33.5", "VersionNotHeld"],
    ["skips no minor version", { ...gap, images }, ["1.32.3"], "1.34.3", "VersionNotOffered"],
    ["is not guessed from an unread image", gap, ["1.32.3"], "1.34.3", "InstallerUnread"],
    ["is known beside an unread image", gap, ["1.33.0"], "1.34.3", ["1.34.3 2.30-abc"]],
  ])("%s", (_, catalogue, versions, goal, expected) => {
    const item = versionsFrom({ versions }, among(catalogue)).find(({ version }) => version === goal);
    const hops = item.hops.map(({ version, image = OWN }) => `${version} ${image.split(":").at(-1)}`);
    expect(item.isReachable ? hops : item.reason).toEqual(expected);
  });
});
