/** In a limited retry, this file of the conf folder names a step's hosts, one a line. It is never empty. */
export function retryLimitFile(step: number): string {
  return `retry-hosts-${step}`;
}
