import { z } from "zod";
import { reportType } from "./report-type.ts";

const schema = z.object({
  reason: z
    .string()
    .regex(/^[A-Z][A-Za-z]{1,63}$/)
    .optional(),
  message: z.string().min(1),
  /** It counts only if the step gave no other word. */
  isGuess: z.boolean().optional(),
});

export type Failure = z.infer<typeof schema>;

/** Why the step is about to fail. Its exit code alone decides: after a 0, this is shown as a caveat to the success. */
export const failureReport = reportType({
  schema,
  apply({ reason, message, isGuess }, { findings, mask }) {
    if (isGuess && findings.failure) return;
    findings.failure = { reason, message: mask(message, 1500) };
  },
});
