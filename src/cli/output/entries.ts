import { isUtf8 } from 'node:buffer'
import { decodeRecord } from '../../atproto/value/decode.js'
import { recordJson } from '../../formats/json/rows.js'
import type { Entry, Metadata } from '../../kv/types.js'
import { RECORD_TYPE, TOMBSTONE_TYPE } from '../../repo/entry.js'
import type { Layout } from './layout.js'
import type { Output } from './output.js'
import { optionalTime, preview, shellWord } from './records.js'

export type EntryRow = {
  key: string
  version: number
  contentType: string
  size: number
  expiresAt: string | null
  /** Text if the bytes are UTF-8, and otherwise base64. */
  value: string
  encoding: 'utf8' | 'base64'
  metadata: Metadata
}

export function entryRow({ key, version, contentType, value, expiresAt, metadata }: Entry): EntryRow {
  const encoding = isUtf8(value) ? 'utf8' : 'base64'
  return {
    key,
    version,
    contentType,
    size: value.length,
    expiresAt: optionalTime(expiresAt),
    value: value.toString(encoding),
    encoding,
    metadata,
  }
}

export const ENTRIES: Layout<EntryRow> = {
  columns: ['key', 'version', 'contentType', 'size', 'expiresAt', 'value', 'encoding'],
  table: (screen) => [
    { title: 'key', text: (row) => row.key, tone: 'name' },
    { title: 'version', text: (row) => row.version },
    { title: 'type', text: (row) => row.contentType, tone: 'faint', optional: true },
    { title: 'size', text: (row) => screen.bytes(row.size), optional: true },
    { title: 'expires', text: (row) => screen.when(row.expiresAt), tone: 'changed', sparse: true },
    { title: 'value', text: gist, tone: (row) => (row.contentType === TOMBSTONE_TYPE ? 'faint' : undefined) },
  ],
  empty: 'No keys.',
  next: ({ key }) => `--after ${shellWord(key)}`,
}

function gist({ contentType, value, encoding, size }: EntryRow): string {
  if (contentType === RECORD_TYPE) return preview(decodeRecord(Buffer.from(value, encoding)))
  return encoding === 'utf8' ? value : `(${size} binary bytes)`
}

/** The exact bytes, unless a format was asked for or a terminal would act on them. */
export function showValue(out: Output, entry: Entry): void {
  if (out.chosen) return out.one(ENTRIES, entryRow(entry))
  if (!out.isForPerson) return out.write(entry.value)
  if (entry.contentType === RECORD_TYPE) return out.write(`${out.screen.json(recordJson(entry.value))}\n`)
  if (isUtf8(entry.value)) return out.write(out.safe(entry.value.toString()).replace(/\n?$/, '\n'))
  out.note(`${entry.key} holds ${entry.value.length} binary bytes; redirect the output to get them.`)
}
