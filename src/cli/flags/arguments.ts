import { RepobaseError } from '../../base/errors.js'
import { LIMITS } from '../../base/limits.js'
import { quoted } from '../../base/wording.js'
import { readJson } from '../../formats/json/text.js'
import { type NamedRecord, parseRecordName } from '../../repo/query/names.js'
import type { Context } from '../runtime/context.js'

export const RECORD_FORMS = 'COLLECTION RKEY, COLLECTION/RKEY, an at:// URI or a bsky.app URL'

export const MANY_RECORDS =
  'COLLECTION RKEY..., paths, at:// URIs or bsky.app URLs; a COLLECTION with filters; or - for a list on standard input'

/** `COLLECTION RKEY...`, or paths and URIs. A lone collection names no record. */
export function recordsIn([first, ...rest]: readonly string[]): NamedRecord[] {
  return first.includes('/')
    ? [first, ...rest].map(parseRecordName)
    : rest.map((rkey) => ({ collection: first, rkey }))
}

export function recordIn(words: readonly string[]): NamedRecord {
  const records = words.length > 0 ? recordsIn(words) : []
  if (records.length === 1) return records[0]
  throw new RepobaseError('usage', `name one record, as ${RECORD_FORMS}; got ${quoted(words.join(' '))}`)
}

/** Whether the words say that the records come from standard input. */
export function isPiped(words: readonly string[]): boolean {
  return words.length === 1 && words[0] === '-'
}

/** The records that a file, or for `-` standard input, names. */
export async function readListed(context: Context, file: string): Promise<NamedRecord[]> {
  const { readRecordList } = await import('../../formats/record-list/reader.js')
  return readRecordList(...(await context.read(file)))
}

/** Takes the value off the end of the arguments: one that starts as JSON does, or follows a whole name. */
export function splitValue(
  words: readonly string[],
  nameLength = words[0].includes('/') ? 1 : 2,
): [name: string[], value?: string] {
  const last = words[words.length - 1]
  return /^\s*[[{]/.test(last) || words.length > nameLength ? [words.slice(0, -1), last] : [[...words]]
}

/** A value from its argument, from `--file`, or from standard input, with a name for messages. */
export async function readValue(
  context: Context,
  argument: string | undefined,
  file: string | undefined,
  limit: number,
): Promise<[Buffer, string]> {
  if (argument !== undefined && file !== undefined) {
    throw new RepobaseError('usage', 'give the value or --file, not both')
  }
  if (argument !== undefined && argument !== '-') return [Buffer.from(argument), 'the argument']
  if (argument === undefined && file === undefined && context.shell.interactive()) {
    throw new RepobaseError(
      'usage',
      'the value is missing; give it as an argument, with --file, or on standard input',
    )
  }
  return context.read(file ?? '-', limit)
}

export async function readJsonValue(
  context: Context,
  argument: string | undefined,
  file: string | undefined,
): Promise<unknown> {
  return readJson(...(await readValue(context, argument, file, LIMITS.recordJsonBytes)))
}
