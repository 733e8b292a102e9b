import { describe, expect, it } from "vitest";
import { refOf } from "../../src/runners/kubernetes/marks.ts";
import { allFixtures } from "./fixture.ts";
import { marksInKubernetes } from "./marks.ts";

describe.each(allFixtures())("what $release left in Kubernetes", ({ marks }) => {
  const today = marksInKubernetes();

  it("is traced to its operation", () => {
    expect(refOf(marks.job)).toEqual(marks.ref);
  });

  it("has the names that today's code looks for", () => {
    const namesOn = ({ metadata, spec }: typeof marks.job) => ({
      name: metadata?.name,
      labels: metadata?.labels,
      pod: spec?.template.metadata,
      gates: spec?.template.spec?.schedulingGates,
      container: spec?.template.spec?.containers[0]?.name,
    });
    expect(namesOn(today.job)).toMatchObject(namesOn(marks.job));
    expect(today).toMatchObject({ jobAnnotations: marks.jobAnnotations, releaseLabels: marks.releaseLabels });
  });
});
