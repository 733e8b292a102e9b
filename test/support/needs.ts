import { findOnPath } from "../../src/service/embedded-redis/programs.ts";

export const hasAnsible = ["ansible-playbook", "ansible-inventory"].every((name) => findOnPath(name).length > 0);
export const hasApt = findOnPath("apt-get").length > 0;
export const hasCompose = findOnPath("docker-compose").length > 0;
export const hasOpenssl = findOnPath("openssl").length > 0;
/** That of util-linux, which runs a command in a terminal. */
export const hasScript = process.platform === "linux" && findOnPath("script").length > 0;
export const hasCurl = findOnPath("curl").length > 0;
export const hasVault = findOnPath("vault").length > 0;
export const hasSeaweed = findOnPath("weed").length > 0;
export const hasLua = findOnPath("lua5.1").length > 0;
export const hasPython = findOnPath("python3").length > 0;
export const hasGit = ["git", "ssh", "ssh-keygen"].every((name) => findOnPath(name).length > 0);
export const hasProxies = ["tinyproxy", "microsocks", "unshare", "openssl"].every(
  (name) => findOnPath(name).length > 0,
);
export const hasRegistry = findOnPath("docker-registry").length > 0;
export const hasSshKeygen = findOnPath("ssh-keygen").length > 0;
/** The headless shell has no browser window to draw, and takes far less processor time. */
export const [chromiumPath] = ["chromium-headless-shell", "chromium"].flatMap((name) => findOnPath(name));
