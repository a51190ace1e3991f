import { decodeRecord, type Json } from '../atproto/value/decode.js'
import type { Change } from '../repo/change.js'
import { isLive } from '../repo/entry.js'

/** A side is undefined where the field is absent. */
export interface FieldChange {
  path: string
  before: Json | undefined
  after: Json | undefined
}

/** The innermost fields in which the two sides of a change differ. */
export function fieldChanges({ before, after }: Change): FieldChange[] {
  const [old, next] = [before, after].map((entry) => (isLive(entry) ? decodeRecord(entry.bytes) : {}))
  return compare([], old, next)
}

function compare(path: string[], before: Json | undefined, after: Json | undefined): FieldChange[] {
  if (JSON.stringify(before) === JSON.stringify(after)) return []
  const nested = typeof before === 'object' && typeof after === 'object' && before && after
  if (!nested || Array.isArray(before) !== Array.isArray(after)) {
    return [{ path: path.join('.'), before, after }]
  }
  const [old, next] = [before, after].map((side) => new Map<string, Json>(Object.entries(side)))
  return [...new Set([...old.keys(), ...next.keys()])].flatMap((name) =>
    compare([...path, name], old.get(name), next.get(name)),
  )
}
