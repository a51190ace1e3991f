import { ByteWriter } from '../../atproto/value/byte-writer.js'
import { standIn, toBase64, toJson, toJsonBytes } from '../../atproto/value/decode.js'
import { cidOfEntry, type LiveEntry } from '../../repo/entry.js'
import { splitKey } from '../../repo/keys.js'
import { isoTime } from '../../base/time.js'
import { inert } from '../../base/wording.js'

/** JSON that is already UTF-8: on one line, with nothing that a terminal would act on. */
export class JsonText {
  readonly bytes: Buffer

  constructor(bytes: Buffer) {
    this.bytes = bytes
  }

  get text(): string {
    return this.bytes.toString()
  }
}

/** A field that is undefined is left out. */
export type Row = Record<string, unknown>

// Rows go straight to bytes, which saves joining strings and then encoding them.
export function writeJson(out: ByteWriter, value: unknown): void {
  if (value instanceof JsonText) return out.append(value.bytes)
  if (typeof value === 'string') {
    out.byte(QUOTE)
    if (out.plain(value)) return out.byte(QUOTE)
    out.length--
  }
  out.text(inert(JSON.stringify(value)))
}

const [QUOTE, OPEN, COMMA, COLON, CLOSE] = Buffer.from('"{,:}')

export function writeRow(out: ByteWriter, row: Row): void {
  out.byte(OPEN)
  const start = out.length
  for (const name in row) {
    if (row[name] === undefined) continue
    if (out.length > start) out.byte(COMMA)
    writeJson(out, name)
    out.byte(COLON)
    writeJson(out, row[name])
  }
  out.byte(CLOSE)
}

export function rowToJson(row: Row): string {
  const out = new ByteWriter()
  writeRow(out, row)
  return out.view().toString()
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

export function recordRow(entry: LiveEntry): RecordRow {
  const { key, bytes, expiresAt } = entry
  const cid = cidOfEntry(entry)
  const { collection, rkey } = splitKey(key)!
  const json = toJsonBytes(bytes)
  const row: RecordRow =
    json instanceof Uint8Array
      ? { collection, rkey, cid, record: new JsonText(json) }
      : { collection, rkey, cid, raw: toBase64(bytes), reason: json.reason }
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
