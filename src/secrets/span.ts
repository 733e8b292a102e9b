/** A secret's place in a text. */
export interface Span {
  /** Stays the same when the text around it is edited, so that a mask written back finds its value. */
  id: string;
  start: number;
  end: number;
  /** The secret itself, without the quoting and escapes of the text. */
  value: string;
  /** What stands there in a response. YAML needs it quoted. */
  mask: string;
  /** The width of the quotes on either side, which a response keeps. */
  quotes?: number;
  /** Set for a YAML scalar. What is safe to write depends on whether it stands inside `{}` or `[]`. */
  yaml?: { inFlow: boolean; isString: boolean };
}

/** In a script, `$name` refers to a secret and is none. Anywhere else it could be a password. */
export type Dialect = "data" | "script";
