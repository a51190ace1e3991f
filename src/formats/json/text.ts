import { isUtf8 } from 'node:buffer'
import { messageOf, RepobaseError } from '../../base/errors.js'
import { checkSize, LIMITS } from '../../base/limits.js'
import { grouped, quoted } from '../../base/wording.js'
import { nameMistake } from '../files/mistakes.js'

export interface JsonValue {
  value: unknown
  /** The line on which it starts. */
  line: number
}

const [NEWLINE, SPACE, QUOTE, BACKSLASH, COLON, COMMA, OPEN, CLOSE, OPEN_LIST, CLOSE_LIST] =
  Buffer.from('\n "\\:,{}[]')
/** Setting this bit turns a square bracket into a brace. */
const BRACE = 0x20
/** Room for the rows and pages that hold a record. */
const MAX_DEPTH = LIMITS.nesting + 8

/**
 * The JSON values in a text, one after another: one to a line, pretty-printed, or both. The outermost
 * `listLevels` of each may be lists of records; whatever lies deeper belongs to one record.
 */
export function* readJsonValues(bytes: Buffer, name: string, listLevels = 2): Generator<JsonValue> {
  const mistake = bytes.length > 0 && nameMistake(bytes)
  if (mistake) throw new RepobaseError('invalid_input', `${name} is not JSON: ${mistake}`)
  let line = 1
  for (let start = 0; start < bytes.length;) {
    if (bytes[start] <= SPACE && bytes[start] > 0) line += +(bytes[start++] === NEWLINE)
    else if (bytes[start] === 0xef && bytes[start + 1] === 0xbb && bytes[start + 2] === 0xbf) start += 3
    else {
      const { end, lines, members } = measure(bytes, start, `${name}, line ${line}`, listLevels)
      yield { value: parse(bytes.subarray(start, end), members, name, line), line }
      line += lines
      start = end
    }
  }
}

/** Exactly one JSON value, of no more than one record. */
export function readJson(text: Buffer | string, name: string): unknown {
  const [first, second] = readJsonValues(typeof text === 'string' ? Buffer.from(text) : text, name, 0)
  if (first && !second) return first.value
  throw new RepobaseError(
    'invalid_input',
    first
      ? `${name}, line ${second.line}: a second JSON value, where one is expected`
      : `${name} is empty, where JSON is expected`,
  )
}

/** Finds where a value ends, and counts its lines and the members of its objects. */
function measure(
  bytes: Buffer,
  start: number,
  place: string,
  listLevels: number,
): { end: number; lines: number; members: number } {
  let end = start
  let lines = 0
  let members = 0
  // Parsing takes some 100 bytes for each value, so they are counted first: for each open list, and the record.
  const values = [0, 0, 0, 0]
  const recordLevel = listLevels + 1
  for (let depth = 0; end < bytes.length;) {
    const byte = bytes[end++]
    if (byte === QUOTE) {
      while (end < bytes.length && bytes[end] !== QUOTE && bytes[end] !== NEWLINE) {
        end += bytes[end] === BACKSLASH ? 2 : 1
      }
      if (bytes[end++] !== QUOTE) break
    } else if (byte === COLON) members++
    else if (byte === COMMA) countValue(values, Math.min(depth, recordLevel), place)
    else if (byte === NEWLINE && (lines++, depth === 0)) break
    else if ((byte | BRACE) === CLOSE && --depth <= 0) break
    else if ((byte | BRACE) === OPEN) {
      if (++depth > MAX_DEPTH) {
        throw new RepobaseError('limit', `${place}: the JSON is nested more than ${LIMITS.nesting} deep`)
      }
      if (depth <= recordLevel) values[depth] = 0
      if (byte === OPEN_LIST && bytes[end] !== CLOSE_LIST) {
        countValue(values, Math.min(depth, recordLevel), place)
      }
    }
  }
  checkSize(`${place}: one JSON value`, end - start, LIMITS.jsonBytes)
  return { end, lines, members }
}

/** Each value takes at least one byte of a block. */
function countValue(values: number[], level: number, place: string): void {
  if (++values[level] <= LIMITS.blockBytes) return
  throw new RepobaseError(
    'limit',
    `${place}: a record or list has more than ${grouped(LIMITS.blockBytes)} values, which is the limit`,
  )
}

function parse(bytes: Buffer, members: number, name: string, line: number): unknown {
  const text = bytes.toString()
  const refuse = (offset: number, cause: string): never => {
    const before = text.slice(0, offset).split('\n')
    const spot = `line ${line + before.length - 1}, column ${before.at(-1)!.length + 1}`
    const origin = before.length > 1 ? ` (in the value that starts on line ${line})` : ''
    throw new RepobaseError('invalid_input', `${name}, ${spot}: ${cause}${origin}`)
  }
  if (text.includes('\ufffd') && !isUtf8(bytes)) {
    refuse(text.indexOf('\ufffd'), 'the text is not UTF-8; save it as UTF-8')
  }

  let value: unknown
  try {
    value = JSON.parse(text)
  } catch (error) {
    const cause = messageOf(error).replace(/( in JSON)? at position.*|, (\.\.\.)?".* is not valid JSON$/s, '')
    refuse(errorOffset(text, messageOf(error)), `broken JSON: ${cause}`)
  }
  // JSON.parse keeps the last of two members with one name, and says nothing.
  if (countMembers(value) !== members) {
    const { 1: member, index } = findDuplicate(text)
    refuse(index, `duplicate key ${quoted(JSON.parse(member) as string)}; remove one of the two`)
  }
  return value
}

function errorOffset(text: string, message: string): number {
  const position = /at position (\d+)/.exec(message)
  if (position || !message.startsWith('Unexpected token')) {
    return Number(position?.[1] ?? text.trimEnd().length)
  }
  // V8 gives no position for this error, so find the shortest start of the text that raises it.
  let low = 0
  for (let high = text.length; high - low > 1;) {
    const middle = (low + high) >>> 1
    if (hasBadToken(text.slice(0, middle))) high = middle
    else low = middle
  }
  return low
}

function hasBadToken(text: string): boolean {
  try {
    JSON.parse(text)
    return false
  } catch (error) {
    return messageOf(error).startsWith('Unexpected token')
  }
}

function countMembers(value: unknown): number {
  if (typeof value !== 'object' || value === null) return 0
  const children: unknown[] = Array.isArray(value) ? value : Object.values(value)
  let count = Array.isArray(value) ? 0 : children.length
  for (const child of children) count += countMembers(child)
  return count
}

function findDuplicate(text: string): RegExpExecArray {
  const open: Set<unknown>[] = []
  for (const token of text.matchAll(/("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|[{}]/g)) {
    if (token[0] === '{') open.push(new Set())
    else if (token[0] === '}') open.pop()
    else if (token[2] && open.at(-1)!.size === open.at(-1)!.add(JSON.parse(token[1])).size) return token
  }
  throw new Error('the count of members differs, yet no name repeats')
}
