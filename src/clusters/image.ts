import { z } from "zod";

const HOST = "(?:[a-zA-Z0-9][a-zA-Z0-9.-]*|\\[[0-9a-fA-F:]+\\])(?::\\d+)?";
const COMPONENT = "[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*";
export const TAG = "\\w[\\w.-]{0,127}";
const IMAGE = new RegExp(`^(?:${HOST}/)?${COMPONENT}(?:/${COMPONENT})*(?::${TAG})?(?:@[a-z0-9]+:[0-9a-f]{32,})?$`);

export const imageSchema = z
  .string()
  .max(512, { abort: true })
  .regex(IMAGE, {
    error: ({ input }) => {
      const placeholder = /<[^<>]+>/.exec(String(input))?.[0];
      return placeholder
        ? `still holds the placeholder ${placeholder}. Fill it in.`
        : "is not an image's name, such as registry.example/spray-job:v1.";
    },
  });

/** A colon before the last slash belongs to a registry's port. */
export function withTag(image: string, defaultTag: string): string {
  return /[:@]/.test(image.slice(image.lastIndexOf("/") + 1)) ? image : `${image}:${defaultTag}`;
}

/** An image's name without its tag and digest. */
export function repositoryOf(image: string): string {
  return image.replace(/@.*/, "").replace(/:[^/:]*$/, "");
}
