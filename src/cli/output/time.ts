const UNITS = [
  ["d", 86_400],
  ["h", 3600],
  ["m", 60],
] as const;

/** Such as 45s, 3m20s or 12d. Without an end it runs until now. */
export function elapsed(start: string | undefined, end?: string): string {
  if (!start) return "-";
  return lengthOf(Math.max(0, Math.floor(((end ? Date.parse(end) : Date.now()) - Date.parse(start)) / 1000)));
}

export function lengthOf(seconds: number): string {
  for (const [index, [unit, size]] of UNITS.entries()) {
    if (seconds < size) continue;
    const [smallUnit, smallSize] = UNITS[index + 1] ?? ["s", 1];
    const [large, small] = [Math.floor(seconds / size), Math.floor((seconds % size) / smallSize)];
    return large < 10 && small > 0 ? `${large}${unit}${small}${smallUnit}` : `${large}${unit}`;
  }
  return `${seconds}s`;
}
