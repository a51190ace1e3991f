import { RepobaseError } from '../../base/errors.js'
import { checkSize, LIMITS } from '../../base/limits.js'
import { grouped } from '../../base/wording.js'

/** What one pass over the bytes of a JSON value tells, before it is parsed. */
export interface Extent {
  end: number
  /** The line breaks inside it. */
  lines: number
  /** The members of all its objects. */
  members: number
}

const NEWLINE = 0x0a
const SPACE = 0x20
const QUOTE = 0x22
const COMMA = 0x2c
const COLON = 0x3a
const OPEN_LIST = 0x5b
const BACKSLASH = 0x5c
const CLOSE_LIST = 0x5d
const OPEN = 0x7b
const CLOSE = 0x7d
/** Room for the rows and pages that hold a record. */
const MAX_DEPTH = LIMITS.nesting + 8

/**
 * Finds where a value ends, or the first sign that it is broken. Its outermost `listLevels` may be lists
 * of records; whatever lies deeper belongs to one record.
 */
export function measure(bytes: Buffer, start: number, listLevels: number): Extent {
  const { length } = bytes
  let end = start
  let lines = 0
  let members = 0
  let depth = 0
  // Parsing takes some 100 bytes for each value, so they are counted first: for each open list, and the record.
  const values = [0, 0, 0, 0]
  const recordLevel = listLevels + 1
  while (end < length) {
    const byte = bytes[end++]
    if (byte === QUOTE) {
      end = endOfString(bytes, end)
      if (bytes[end++] !== QUOTE) break
    } else if (byte === COLON) members++
    else if (byte === COMMA) countValue(values, Math.min(depth, recordLevel))
    else if (byte === CLOSE || byte === CLOSE_LIST) {
      if (--depth <= 0) break
    } else if (byte === OPEN || byte === OPEN_LIST) {
      if (++depth > MAX_DEPTH) {
        throw new RepobaseError('limit', `the JSON is nested more than ${LIMITS.nesting} deep`)
      }
      if (depth <= recordLevel) values[depth] = 0
      if (byte === OPEN_LIST && bytes[end] !== CLOSE_LIST) countValue(values, Math.min(depth, recordLevel))
    } else if (byte === NEWLINE) {
      lines++
      // Otherwise a line that was cut would run on to the end of the file.
      if (depth === 0 || (bytes[end] === OPEN && !awaitsValue(bytes, end))) break
    }
  }
  checkSize('one JSON value', end - start, LIMITS.jsonBytes)
  return { end, lines, members }
}

/** Where the closing quote is, or the end of the line if there is none. */
function endOfString(bytes: Buffer, start: number): number {
  let at = start
  while (at < bytes.length) {
    const byte = bytes[at]
    if (byte === QUOTE || byte === NEWLINE) break
    at += byte === BACKSLASH ? 2 : 1
  }
  return at
}

function awaitsValue(bytes: Buffer, position: number): boolean {
  let last = position - 1
  while (bytes[last] <= SPACE) last--
  return bytes[last] === COMMA || bytes[last] === COLON || bytes[last] === OPEN_LIST
}

/** Each value takes at least one byte of a block. */
function countValue(values: number[], level: number): void {
  if (++values[level] <= LIMITS.blockBytes) return
  throw new RepobaseError(
    'limit',
    `a record or list has more than ${grouped(LIMITS.blockBytes)} values, which is the limit`,
  )
}
