// A fixture is public and for ever, so it may hold nothing of the machine that wrote it.
import { homedir, hostname, tmpdir, userInfo } from "node:os";
import { gunzipSync } from "node:zlib";
import { fingerprintOf } from "../../../src/admin/transfer/seal.ts";
import { Cipher } from "../../../src/platform/secrets/cipher.ts";
import { readBootId } from "../../../src/runners/local/processes.ts";
import { ReportReader } from "../../../src/runners/report-lines.ts";
import { keys } from "../../../src/store/keys.ts";
import { bytesOf, readFiles } from "../files.ts";
import type { Fixture } from "../fixture.ts";

const GZIP_IN_BASE64 = /(?<![\w+/])H4sI[\w+/]+/g;
/** Long runs of base64, and sealed values of any length. */
const ENCODED = /[\w+/]{60,}|\b[0-9a-f]{8}:[\w+/]{20,}/g;
/** Our own playbooks name this file of a cluster's hosts. It says nothing of a fixture that root wrote. */
const ON_CONTROL_PLANES = "/root/.kube/config";

/** Every text of a fixture, with what is sealed or compressed in it laid open. Throws at one that does not open. */
function textsOf(fixture: Fixture): string[] {
  const cipher = new Cipher(fixture.encryptionKey);
  const files = fixture.exported;
  const identity = fixture.commands.find(([, key]) => key === keys.identity)?.[2] ?? "";
  const origin = fingerprintOf(JSON.parse(cipher.open(identity, keys.identity)).digestKey);
  const places = new Set([
    "backup",
    "export  export.yaml",
    ...files.map(({ path }) => `export ${origin} ${path}`),
    ...fixture.commands.map(([, key]) => key),
    // An event may be of a record that is gone.
    ...fixture.commands.flatMap((words) => {
      const after = (field: string) => words[words.indexOf(field) + 1];
      return words[1] === keys.events ? [`{clusterops}:record:${after("plural")}:${after("id")}`] : [];
    }),
  ]);
  const unseal = (sealed: string) => {
    for (const place of places) {
      try {
        return cipher.open(sealed, place);
      } catch {}
    }
    throw new Error(`A sealed value does not open, and so cannot be checked: ${sealed.slice(0, 40)}`);
  };
  const layOpen = (text: string): string[] => {
    const sealed = (text.match(new RegExp(`${cipher.keyId}:[\\w+/]+`, "g")) ?? []).map(unseal);
    const packed = text.match(GZIP_IN_BASE64) ?? [];
    const unpacked = packed.map((base64) => gunzipSync(Buffer.from(base64, "base64")).toString());
    return [text, ...[...sealed, ...unpacked].flatMap(layOpen)];
  };
  const plain = [...readFiles(fixture.folder), ...files, ...fixture.files].map(
    (file) => file.text ?? bytesOf(file)?.toString("base64") ?? "",
  );
  return [...plain, ...reportsOf(fixture)].flatMap(layOpen);
}

function reportsOf({ files }: Fixture): string[] {
  return files.flatMap(({ path, text = "" }) => {
    if (!path.endsWith("/inputs/report-key")) return [];
    const reader = new ReportReader(text);
    const output = files.find((file) => file.path === path.replace("inputs/report-key", "output"))?.text ?? "";
    return output.split("\n").map((line) => JSON.stringify(reader.read(line)?.report ?? ""));
  });
}

/** Each mention, with the text around it. */
export function tracesIn(fixture: Fixture, dataDir: string): string[] {
  // Our own scripts name root, as the user that Ansible becomes.
  const names = [hostname(), userInfo().username, readBootId()].filter((name) => name !== "root");
  const paths = [dataDir, process.cwd(), process.execPath, homedir(), `${tmpdir()}/clusterops-files`];
  const literals = [...names, ...paths].map((word) => word.replace(/[^\w/]/g, "\\$&"));
  const mention = new RegExp(`(?<![\\w+])(?:${literals.join("|")})(?![\\w+])`, "g");
  return textsOf(fixture).flatMap((whole) => {
    // Base64 spells any short word by chance. A path has a dash or a dot long before it is this long.
    const text = whole.replace(ENCODED, "").replaceAll(ON_CONTROL_PLANES, "");
    return [...text.matchAll(mention)].map(({ index }) => text.slice(Math.max(0, index - 60), index + 100));
  });
}
