import { RepobaseError } from '../../base/errors.js'
import { spanOf } from '../../base/key-order.js'
import { NO_METADATA } from '../../kv/checks.js'
import type { ReadTransaction } from '../../kv/transaction.js'
import type { Metadata, Write } from '../../kv/types.js'
import { DAY } from '../../base/time.js'
import type { Counts } from '../change.js'
import { OWN_PREFIX } from '../keys.js'
import { jsonWrite, type upstreamToJson } from '../state.js'

/** All entries of a change set get one expiry, so it lapses as a whole. */
const HISTORY_TTL = 30 * DAY
export const HISTORY_PREFIX = `${OWN_PREFIX}history/`
const LOG = `${HISTORY_PREFIX}log/`
const REPLACED = `${HISTORY_PREFIX}replaced/`

export interface LogEntry extends Counts {
  id: number
  /**
   * `import` stands for pull and merge too: undoing it leaves no trace, where an `edit` is undone by another.
   * `push` stands for the pulls of a push too, and is never undone.
   */
  kind: 'edit' | 'import' | 'undo' | 'push'
  command: string
  at: number
  undoes?: number
  /** An import into an empty repo, whose records history does not list. */
  fresh?: boolean
  /** How many records without a TTL a fresh import wrote. */
  lasting?: number
  /** What an import replaced. */
  upstream?: ReturnType<typeof upstreamToJson>
}

export type Logged = LogEntry & { undone: boolean }

export function notInLog(lack: string): RepobaseError {
  return new RepobaseError('not_found', `${lack}; history lasts 30 days, or until compact`)
}

/** One write of a change set: what the key held, and the CID that it was given. */
export interface Replaced {
  key: string
  before: Write | undefined
  cid: string
  /** From when the key is absent of itself: 0 if the write removed it, and null for never. */
  until: number | null
}

type Row = [
  key: string,
  cid: string,
  before?: [size: number, type: string, metadata: Metadata, expiresAt: number | null] | null,
  until?: number | null,
]

const padded = (number: number): string => String(number).padStart(10, '0')

export function encodeLogEntry(entry: LogEntry): Write {
  return jsonWrite(LOG + padded(entry.id), JSON.stringify(entry), entry.at + HISTORY_TTL)
}

/** One value for a whole page: a line of JSON that describes the entries, then their bytes. */
export function encodeReplaced(id: number, part: number, at: number, page: readonly Replaced[]): Write {
  const rows = page.map(({ key, cid, before, until }): Row => [
    key,
    cid,
    before ? [before.value.length, before.contentType, before.metadata, before.expiresAt] : null,
    until,
  ])
  return {
    key: `${REPLACED}${padded(id)}/${padded(part)}`,
    value: Buffer.concat([
      Buffer.from(`${JSON.stringify(rows)}\n`),
      ...page.flatMap(({ before }) => before?.value ?? []),
    ]),
    contentType: 'repobase/history',
    metadata: NO_METADATA,
    expiresAt: at + HISTORY_TTL,
  }
}

function decodeReplaced(page: Buffer): Replaced[] {
  let offset = page.indexOf('\n') + 1
  // Format 1 has no `until`, so any key of its rows may have lapsed.
  return (JSON.parse(page.toString('utf8', 0, offset)) as Row[]).map(([key, cid, before, until = 0]) => {
    if (!before) return { key, cid, until, before: undefined }
    const [size, contentType, metadata, expiresAt] = before
    return {
      key,
      cid,
      until,
      before: { key, value: page.subarray(offset, (offset += size)), contentType, metadata, expiresAt },
    }
  })
}

/** Change sets, newest first. */
export async function* readLog(kv: ReadTransaction): AsyncGenerator<Logged> {
  const undone = new Set<number | undefined>()
  for await (const page of kv.select(spanOf({ prefix: LOG }), { reverse: true, pageSize: 16 })) {
    for (const { value } of page) {
      const entry = JSON.parse(value.toString()) as LogEntry
      undone.add(entry.undoes)
      yield { ...entry, undone: undone.has(entry.id) }
    }
  }
}

export async function* readReplaced(kv: ReadTransaction, id: number): AsyncGenerator<Replaced[]> {
  for await (const { value } of kv.scan({ prefix: `${REPLACED}${padded(id)}/` })) yield decodeReplaced(value)
}

/** The writes to one key, newest first, each with the id of its change set. */
export async function* readKeyHistory(
  kv: ReadTransaction,
  key: string,
): AsyncGenerator<Replaced & { id: number }> {
  const mention = Buffer.from(JSON.stringify(key))
  for await (const part of kv.scan({ prefix: REPLACED, reverse: true })) {
    const write = part.value.includes(mention) && decodeReplaced(part.value).find((row) => row.key === key)
    if (write) yield { ...write, id: parseInt(part.key.slice(REPLACED.length), 10) }
  }
}

/** Every page of replaced entries, newest first. */
export async function* readAllReplaced(kv: ReadTransaction): AsyncGenerator<Replaced[]> {
  for await (const { rows } of readExpiringReplaced(kv)) yield rows
}

/** The same pages, each with the time at which history drops it. */
export async function* readExpiringReplaced(
  kv: ReadTransaction,
): AsyncGenerator<{ rows: Replaced[]; expiresAt: number }> {
  for await (const { value, expiresAt } of kv.scan({ prefix: REPLACED, reverse: true })) {
    yield { rows: decodeReplaced(value), expiresAt: expiresAt! }
  }
}
