import type { ReactNode } from "react";
import { hrefTo } from "../data/route.ts";

interface LinkProps {
  to: "operations" | "clusters" | "changes" | "rollouts" | "automations";
  namespace: string;
  name: string | undefined;
}

export function Link({ to, namespace, name }: LinkProps): ReactNode {
  return name && <a href={hrefTo(to, { namespace, name })}>{name}</a>;
}

/** For a list that spans namespaces. */
export function FullLink(props: LinkProps): ReactNode {
  return (
    <>
      {props.namespace !== "default" && <span className="muted">{props.namespace}/</span>}
      <Link {...props} />
    </>
  );
}
