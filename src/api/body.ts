import express, { type Request, type RequestHandler } from "express";
import type { z } from "zod";
import { formatBytes, LIMITS } from "../model/limits.ts";
import { PATCH_TYPES, type Patch } from "../model/patch.ts";
import { Problem, refusal, tooLarge, unparsable } from "../model/problem.ts";
import { decodeText } from "../model/text.ts";
import { parse } from "../model/validation.ts";
import { readDocuments, type SourceDocument, withLines } from "../platform/yaml/documents.ts";

export function bodyTooLarge(limit: number = LIMITS.bodyBytes): Problem {
  return tooLarge(`The body is larger than the limit of ${formatBytes(limit)}.`);
}

/** Checks Content-Length first, since Express reads an oversized body to its end before refusing it. */
export function receiveBody(limit: number = LIMITS.bodyBytes): RequestHandler {
  const readRaw = express.raw({ type: () => true, limit });
  return (request, response, next) => {
    if (Number(request.get("content-length")) > limit) throw bodyTooLarge(limit);
    readRaw(request, response, next);
  };
}

function mediaTypeOf(request: Request): string {
  return (request.get("content-type") ?? "").split(";")[0]?.trim().toLowerCase() ?? "";
}

function unsupported(type: string, wanted: string[]): Problem {
  return new Problem(415, "UnsupportedMediaType", `Content-Type is "${type}". Send ${wanted.join(" or ")}.`);
}

/** These types are read as YAML, which includes JSON, because curl labels a body as a form by default. */
const UNSPECIFIC = ["", "text/plain", "application/x-www-form-urlencoded", "application/octet-stream"];

const parsedBodies = new WeakMap<Request, SourceDocument[]>();

export function documentsOf(request: Request): SourceDocument[] {
  const documents = parsedBodies.get(request) ?? parseBody(request);
  parsedBodies.set(request, documents);
  return documents;
}

function parseBody(request: Request): SourceDocument[] {
  const body: unknown = request.body;
  if (!Buffer.isBuffer(body) || body.length === 0) return [];
  const type = mediaTypeOf(request);
  if (!/json$|ya?ml$/.test(type) && !UNSPECIFIC.includes(type)) {
    throw unsupported(type, ["application/json", "application/yaml"]);
  }
  return readDocuments(decodeText(body), type.endsWith("json") ? "json" : "yaml");
}

function optionalDocumentOf(request: Request): SourceDocument | undefined {
  const [document, second] = documentsOf(request);
  if (second) throw unparsable("The body holds several documents. Send those to /apply.", second.lineOf(""));
  return document;
}

export function documentOf(request: Request): SourceDocument {
  const document = optionalDocumentOf(request);
  if (!document) throw unparsable("The body is empty.");
  return document;
}

export function patchOf(request: Request): Patch {
  const given = mediaTypeOf(request);
  const type = given === PATCH_TYPES.json ? "json" : given === PATCH_TYPES.merge ? "merge" : undefined;
  if (!type) throw unsupported(given, Object.values(PATCH_TYPES));
  return { type, value: documentOf(request).value };
}

/** Adds the document's line number to each fault that `work` throws. */
export async function locatingFaults<Result>(
  document: SourceDocument | undefined,
  work: () => Promise<Result>,
): Promise<Result> {
  try {
    return await work();
  } catch (error) {
    if (!document || !(error instanceof Problem) || error.errors.length === 0) throw error;
    const faults = withLines(error.errors, document);
    throw error.code === "Invalid"
      ? refusal(error.status, error.code, faults, error.errorCount)
      : new Problem(error.status, error.code, error.message, faults, error.errorCount);
  }
}

/** Parses a small request whose fields, and whole body, are optional. */
export function parseOptionalBody<Value>(request: Request, schema: z.ZodType<Value>): Promise<Value> {
  const document = optionalDocumentOf(request);
  return locatingFaults(document, async () => parse(schema, document?.value ?? {}));
}
