/** The sum of a metric's series, or of those whose labels match. */
export async function metricOf(url: string, name: string, labels = /.*/, token = ""): Promise<number> {
  const page = await (await fetch(`${url}/metrics`, { headers: { authorization: `Bearer ${token}` } })).text();
  const series = [...page.matchAll(new RegExp(`^${name}(\\{.*\\})? (\\S+)$`, "gm"))];
  if (series.length === 0) throw new Error(`There is no metric ${name}.`);
  return series.reduce((sum, [, own = "", value]) => sum + (labels.test(own) ? Number(value) : 0), 0);
}
