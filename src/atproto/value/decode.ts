import { sliceOf } from '../../base/byte-source.js'
import { JsonWriter, toBase64 } from './json-writer.js'

export { toBase64 }

export type Json = null | boolean | number | string | Json[] | JsonObject
export interface JsonObject {
  [field: string]: Json
}

/** A block that no JSON encodes back to. `loose` is its JSON where only the encoding is irregular. */
export interface Odd {
  reason: string
  loose?: string
}

const writer = new JsonWriter()

/** Leaves the block's JSON in the writer, or says why there is none. */
function transcode(block: Buffer): Odd | undefined {
  writer.out.length = 0
  const reason = writer.write(sliceOf(block))
  if (reason === undefined) return undefined
  return writer.isLoose ? { reason, loose: writer.out.view().toString() } : { reason }
}

/** A DAG-CBOR map as atproto JSON text that encodes back to the same bytes, or the reason that there is none. */
export function toJson(block: Buffer): string | Odd {
  return transcode(block) ?? writer.out.bytes.toString('utf8', 0, writer.out.length)
}

/** The same in UTF-8, for output. */
export function toJsonBytes(block: Buffer): Buffer | Odd {
  return transcode(block) ?? Buffer.from(writer.out.view())
}

/** Whether a block might break the data model. False for nearly all, without making their JSON a string. */
export function needsCloserLook(block: Buffer): boolean {
  return transcode(block) !== undefined || writer.isUnusual
}

/** What stands for an odd record. The encoder refuses it, so it is never stored in the record's place. */
export function standIn(block: Buffer, { reason }: Odd): JsonObject {
  return { $bytes: toBase64(block), $reason: reason }
}

export function decodeRecord(block: Buffer): JsonObject {
  const json = toJson(block)
  return typeof json === 'string' ? (JSON.parse(json) as JsonObject) : standIn(block, json)
}

/** Also reads a map whose fields are out of order. Undefined if the block has no JSON at all. */
export function decodeLoosely(block: Buffer): JsonObject | undefined {
  const json = toJson(block)
  const text = typeof json === 'string' ? json : json.loose
  return text === undefined ? undefined : (JSON.parse(text) as JsonObject)
}
