import { FACT_FILES, FACT_PATTERNS, PLAYBOOK_FOLDERS } from "../../../platform/kubespray/installer.ts";
import type { LaunchFile } from "../../../runners/runner.ts";
import { packagedFile } from "../../packaged-file.ts";

/** What check.py requires of the installer, for one playbook. */
export interface InstallerCheck {
  step: number;
  /** The first step that may run the check. Earlier steps may still edit the installer or change the cluster. */
  from: number;
  playbook: string;
  /** For a Kubespray from a Git commit, its folder within the installer's folder. */
  root?: string;
  /** If absent, the check is only that the playbook exists. */
  version?: {
    /** Each kube_version, as it is written. */
    spellings: string[];
    /** The version will be installed on a host, so the installer must offer it. */
    isInstalled: boolean;
    /** Set if the installer's default version would be used. The lists are a fallback if the cluster is unreachable. */
    byDefault?: { isUpgrade: boolean; reachesControlPlanes: boolean; nodes: string[]; controlPlanes: string[] };
  };
}

const PROGRAM = packagedFile(import.meta.url, "clusterops", "check.py");

interface CheckJob {
  checks: InstallerCheck[];
  /** The codes of findings that must not stop the attempt. */
  acknowledged: readonly string[];
  /** True if the installer is an image, whose facts the service can learn only from inside an attempt. */
  sendsFacts: boolean;
}

/** Returns check.py and its input. Every playbook step runs check.py if it is present. */
export function checkFiles(job: CheckJob): LaunchFile[] {
  const text = JSON.stringify({ ...job, files: FACT_FILES, patterns: FACT_PATTERNS, folders: PLAYBOOK_FOLDERS });
  return [PROGRAM, { folder: "conf", name: "clusterops/checks.json", text }];
}
