import { type ReactNode, useState } from "react";
import { Check, Field } from "../parts/field.tsx";
import { Problem } from "../parts/notice.tsx";

export function SignIn({
  error,
  onSubmit,
}: {
  error: unknown;
  onSubmit: (token: string, isKept: boolean) => void;
}): ReactNode {
  const [token, setToken] = useState("");
  const [isKept, setIsKept] = useState(false);
  return (
    <main className="sign-in">
      <form
        className="card stack"
        onSubmit={(event) => {
          event.preventDefault();
          onSubmit(token.trim(), isKept);
        }}
      >
        <h1>Sign in to clusterops</h1>
        <Problem error={error} />
        <Field label="Token" type="password" required value={token} onChange={setToken} />
        <Check label="Stay signed in on this device" checked={isKept} onChange={setIsKept} />
        <button type="submit" className="primary">
          Sign in
        </button>
        <p className="muted">
          An admin makes one with <code>clusterops create token --role operator</code>. On the service's own machine,
          the file <code>admin-token</code> in its data folder works too.
        </p>
      </form>
    </main>
  );
}
