import { useMutation } from "@tanstack/react-query";

type Work = () => Promise<unknown>;

export interface Action {
  isBusy: boolean;
  error?: unknown;
  /** Resolves to whether the work succeeded. */
  run: (work: Work) => Promise<boolean>;
}

export function useAction(): Action {
  const { mutateAsync, isPending, error } = useMutation({ mutationFn: (work: Work) => work() });
  const run = (work: Work): Promise<boolean> =>
    mutateAsync(work).then(
      () => true,
      () => false,
    );
  return { isBusy: isPending, error: error ?? undefined, run };
}
