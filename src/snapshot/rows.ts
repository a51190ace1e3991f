import { cidOf } from '../atproto/cid.js'
import { standIn, toBase64, toJson } from '../atproto/decode.js'
import type { LiveEntry } from '../repo/entry.js'
import { splitKey } from '../repo/keys.js'
import { isoTime } from '../time.js'
import { inert } from '../wording.js'

/** JSON that is already text: on one line, with nothing that a terminal would act on. */
export class JsonText {
  readonly text: string

  constructor(text: string) {
    this.text = text
  }
}

/** A field that is undefined is left out. */
export type Row = Record<string, unknown>

export function valueToJson(value: unknown): string {
  if (value instanceof JsonText) return value.text
  // Most strings need no escaping, and this test costs a third of JSON.stringify.
  if (typeof value === 'string' && /^[ !#-[\]-~]*$/.test(value)) return `"${value}"`
  return inert(JSON.stringify(value))
}

const openings = new Map<string, string>()

export function rowToJson(row: Row): string {
  let json = ''
  for (const name in row) {
    if (row[name] === undefined) continue
    let opening = openings.get(name)
    if (opening === undefined) openings.set(name, (opening = `${valueToJson(name)}:`))
    json += (json === '' ? '{' : ',') + opening + valueToJson(row[name])
  }
  return json === '' ? '{}' : `${json}}`
}

export type RecordRow = {
  collection: string
  rkey: string
  cid: string
  /** For a record that JSON cannot show exactly, its bytes in base64 and the reason stand here instead. */
  record?: JsonText
  raw?: string
  reason?: string
  expiresAt?: string | null
}

export function recordRow({ key, bytes, expiresAt }: LiveEntry): RecordRow {
  const { collection, rkey } = splitKey(key)!
  const json = toJson(bytes)
  const row: RecordRow =
    typeof json === 'string'
      ? { collection, rkey, cid: cidOf(bytes), record: new JsonText(json) }
      : { collection, rkey, cid: cidOf(bytes), raw: toBase64(bytes), reason: json.reason }
  if (expiresAt !== null) row.expiresAt = isoTime(expiresAt)
  return row
}

/** The record as JSON, or its stand-in, after telling `onOdd` why. */
export function recordJson(bytes: Buffer, onOdd?: (reason: string) => void): string {
  const json = toJson(bytes)
  if (typeof json === 'string') return json
  onOdd?.(json.reason)
  return JSON.stringify(standIn(bytes, json))
}

/** Indents JSON text without parsing it, which would reorder fields that look like numbers. */
export function indentJson(json: string): string {
  let indent = '\n'
  return json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|\{\}|\[\]|[{}[\],:]/g, (token) => {
    if (token === '{' || token === '[') return token + (indent += '  ')
    if (token === '}' || token === ']') return (indent = indent.slice(0, -2)) + token
    return token === ',' ? token + indent : token === ':' ? ': ' : token
  })
}
