/** One result of checking the service's surroundings. */
export interface Finding {
  level: "ok" | "warning" | "error";
  finding: string;
  /** How to mend it. */
  remedy?: string;
}

export function expecting(
  isMet: boolean,
  ok: string,
  otherwise: Omit<Finding, "level"> & { level?: "warning" },
): Finding {
  return isMet ? { level: "ok", finding: ok } : { level: "error", ...otherwise };
}
