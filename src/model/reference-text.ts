/** Reads `[NAMESPACE/]NAME`, as people type a reference in a flag or a form. */
export function readReference(text: string): { namespace?: string; name: string } {
  const slash = text.indexOf("/");
  return slash === -1 ? { name: text } : { namespace: text.slice(0, slash), name: text.slice(slash + 1) };
}

export function referenceText({ namespace, name }: { namespace: string; name: string }): string {
  return `${namespace}/${name}`;
}
