import { z } from "zod";

const SHARE = 'must be a count, or a percentage such as "10%".';

export function shareSchema(least: number): z.ZodType<number | string> {
  const isInRange = (share: string): boolean => Number.parseFloat(share) <= 100 && (least === 0 || /[1-9]/.test(share));
  const percentage = z
    .string()
    .regex(/^\d+(\.\d+)?%$/, SHARE)
    .refine(isInRange, SHARE);
  return z.union([z.int().min(least), percentage], SHARE);
}
