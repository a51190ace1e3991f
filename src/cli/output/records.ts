import type { Json, JsonObject } from '../../atproto/value/decode.js'
import { isObject } from '../../atproto/value/encode.js'
import { isoTime } from '../../base/time.js'
import { grouped } from '../../base/wording.js'
import { recordJson, recordRow, type RecordRow } from '../../formats/json/rows.js'
import type { LiveEntry } from '../../repo/entry.js'
import type { RecordId } from '../../repo/keys.js'
import { timeFrom } from '../../repo/query/dates.js'
import type { Cell, Layout } from './layout.js'
import type { Output } from './output.js'

export type MetaRow = RecordRow & { version?: number | null; updatedAt?: string | null }

export function metaOf({
  version,
  updatedAt,
  expiresAt,
}: LiveEntry): Pick<MetaRow, 'version' | 'updatedAt' | 'expiresAt'> {
  return { version, updatedAt: optionalTime(updatedAt), expiresAt: optionalTime(expiresAt) }
}

export function metaRow(entry: LiveEntry): MetaRow {
  return Object.assign(recordRow(entry), metaOf(entry))
}

/** A record's JSON, or for an odd one its stand-in, with a note that says so. */
export function shownJson(out: Output, { key, bytes }: LiveEntry): string {
  return recordJson(bytes, (reason) => out.note(`${key} is shown as its raw bytes, because ${reason}`))
}

export function optionalTime(time: number | null): string | null {
  return time === null ? null : isoTime(time)
}

/** The collection is left out where the user has named it. */
export function idCells<Row extends RecordId>(named?: string): Cell<Row>[] {
  const collection: Cell<Row> = { title: 'collection', text: (row) => row.collection }
  return [
    ...(named === undefined ? [collection] : []),
    { title: 'rkey', text: (row) => row.rkey, tone: 'name' },
  ]
}

export function afterHint({ collection, rkey }: RecordId): string {
  return `--after ${shellWord(`${collection}/${rkey}`)}`
}

export function shellWord(text: string): string {
  return /^[\w.:/@%+=,-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`
}

export function recordsLayout(collection: string | undefined, meta = false): Layout<MetaRow> {
  return {
    columns: [
      'collection',
      'rkey',
      'cid',
      'record',
      ...(meta ? (['version', 'updatedAt', 'expiresAt'] as const) : []),
    ],
    fallback: (row, column) => (column === 'record' ? { $bytes: row.raw, $reason: row.reason } : undefined),
    table: (screen) => [
      ...idCells(collection),
      { title: 'cid', text: (row) => row.cid, tone: 'faint', optional: true },
      ...(meta
        ? ([
            { title: 'version', text: (row) => row.version },
            { title: 'updated', text: (row) => screen.when(row.updatedAt), tone: 'faint' },
            { title: 'expires', text: (row) => screen.when(row.expiresAt), tone: 'changed', sparse: true },
          ] satisfies Cell<MetaRow>[])
        : ([
            {
              title: 'created',
              text: (row) => screen.when(createdAt(row, screen.now)),
              tone: 'faint',
              sparse: true,
            },
          ] satisfies Cell<MetaRow>[])),
      {
        title: 'record',
        text: ({ record, reason }) =>
          record ? preview(JSON.parse(record.text) as JsonObject) : `odd: ${reason}`,
        tone: (row) => (row.record ? undefined : 'bad'),
      },
    ],
    empty: 'No records.',
    next: afterHint,
  }
}

function createdAt({ record, rkey }: RecordRow, now: number): number | undefined {
  const { createdAt } = JSON.parse(record?.text ?? '{}') as JsonObject
  return timeFrom(createdAt, rkey, now)
}

/** What a person would know a record by: its words, else what it points at, else its fields. */
export function preview(record: JsonObject): string {
  const { subject, $reason } = record
  const words = ['displayName', 'name', 'title', 'text', 'description']
    .map((field) => record[field])
    .filter(isText)
  if (words.length > 0) return words.join(' · ').replace(/[ \t\r\n]+/g, ' ')
  const target = isObject(subject) ? subject.uri : subject
  if (isText(target)) return `→ ${target}`
  if ('$bytes' in record && isText($reason)) return `odd: ${$reason}`
  return JSON.stringify({ ...record, $type: undefined, createdAt: undefined })
}

function isText(value: Json | undefined): value is string {
  return typeof value === 'string' && value.trim() !== ''
}

export function showCount(out: Output, count: number): void {
  out.one({ columns: ['count'] }, { count }, grouped(count))
}
