import { createContext, useContext } from "react";
import type { Client } from "../../client/index.ts";
import type { Me } from "./rights.ts";

export interface Session {
  /** Its lists span every namespace that the user may see. */
  client: Client;
  me: Me;
  signOut: () => void;
}

export const SessionContext = createContext<Session | undefined>(undefined);

export function useSession(): Session {
  const session = useContext(SessionContext);
  if (!session) throw new Error("Nobody is signed in.");
  return session;
}
