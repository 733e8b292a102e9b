import { z } from "zod";
import { splitWords, UnclosedQuote } from "../../model/shell-words.ts";
import { actionGitSchema } from "../../sources/git/schema.ts";
import { referenceSchema } from "../../sources/reference.ts";

const MOST_CHARACTERS = 256 * 1024;

const textSchema = z
  .string()
  .max(MOST_CHARACTERS)
  .refine((text) => !text.includes("\0"), "must not hold a NUL character.");

const argumentsSchema = z
  .union([textSchema, z.array(textSchema).max(1000)], "must be text, or a list of texts. Quote any number.")
  .superRefine((given, context) => {
    try {
      splitWords(given);
    } catch (error) {
      if (!(error instanceof UnclosedQuote)) throw error;
      context.addIssue({ code: "custom", message: error.message });
    }
  });

/** The fields that an action of any type may have. */
export const commonActionFields = {
  action: textSchema
    .refine((text) => text.trim() !== "", "must not be empty.")
    .optional()
    .meta({
      description: "A playbook's name, bash text, a key of the ConfigMap, a file of the repository, or a Helm action.",
    }),
  actionSource: z
    .enum(["builtin", "configmap", "git"])
    .optional()
    .meta({ description: "Where the action is. builtin by default." }),
  actionSourceRef: referenceSchema.optional(),
  git: actionGitSchema.optional(),
  extraArgs: argumentsSchema.optional().meta({ description: "Split into words as a shell would. No shell runs it." }),
};

/** The main action, or a hook. It may also have its type's options, in a field of that type's name. */
export interface Action extends z.infer<z.ZodObject<typeof commonActionFields>> {
  actionType: string;
}

/** Returns the action's options, unchecked: the type's schema has already validated them. */
export function optionsOf<Options>(action: Action): Options | undefined {
  return Reflect.get(action, action.actionType) as Options | undefined;
}
