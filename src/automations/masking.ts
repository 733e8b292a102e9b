import { childPath } from "../resources/json.ts";
import { fieldMasking, listMasking, type Masking } from "../secrets/masks.ts";
import { type AutomationSpec, named, type Template } from "./spec.ts";
import { workMaskings } from "./work/work.ts";

const templateMasking = fieldMasking<Template>(workMaskings);

/** Going by place would hand a removed template's password to the next. */
const templatesMasking: Masking<Template[]> = {
  ...listMasking(templateMasking),
  unmask: (given, stored = [], path, faults) =>
    given.map((template, index) =>
      templateMasking.unmask(template, named(stored, template.name), childPath(path, index), faults),
    ),
};

export const automationMasking = fieldMasking<AutomationSpec>({ templates: templatesMasking });
