import { customResourceDefinitions } from "../../custom-resources/definitions.ts";
import { toYaml } from "../../platform/yaml/yaml-output.ts";
import { write } from "../output/terminal.ts";

export interface CrdFlags {
  group?: string;
  output: "yaml" | "json";
}

export async function printCrds({ group, output }: CrdFlags): Promise<void> {
  for (const definition of customResourceDefinitions(group))
    await write(output === "json" ? `${JSON.stringify(definition)}\n` : `---\n${await toYaml(definition)}`);
}
