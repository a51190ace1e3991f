import { isUtf8 } from 'node:buffer'
import { messageOf, refuse } from '../../base/errors.js'
import { countBefore } from '../../base/search.js'
import { quoted } from '../../base/wording.js'
import type { Extent } from './extent.js'

/** Parses a value that has been measured. A refusal starts with the line and the column. */
export function parse(bytes: Buffer, start: number, { end, members }: Extent, line: number): unknown {
  const text = bytes.toString('utf8', start, end)
  if (text.includes('\ufffd') && !isUtf8(bytes.subarray(start, end))) {
    refuseAt(text, text.indexOf('\ufffd'), line, 'the text is not UTF-8; save it as UTF-8')
  }

  let value: unknown
  try {
    value = JSON.parse(text)
  } catch (error) {
    const cause = messageOf(error).replace(/( in JSON)? at position.*|, (\.\.\.)?".* is not valid JSON$/s, '')
    refuseAt(text, errorOffset(text, messageOf(error)), line, `broken JSON: ${cause}`)
  }
  // JSON.parse keeps the last of two members with one name, and says nothing.
  if (countMembers(value) !== members) {
    const { name, offset } = findDuplicate(text)
    refuseAt(text, offset, line, `duplicate key ${quoted(name)}; remove one of the two`)
  }
  return value
}

function refuseAt(text: string, offset: number, firstLine: number, cause: string): never {
  const before = text.slice(0, offset).split('\n')
  const spot = `line ${firstLine + before.length - 1}, column ${before.at(-1)!.length + 1}`
  const origin = before.length > 1 ? ` (in the value that starts on line ${firstLine})` : ''
  refuse(`${spot}: ${cause}${origin}`)
}

function errorOffset(text: string, message: string): number {
  const position = /at position (\d+)/.exec(message)
  if (position || !message.startsWith('Unexpected token')) {
    return Number(position?.[1] ?? text.trimEnd().length)
  }
  // V8 gives no position for this error, so find the shortest start of the text that raises it.
  return countBefore(text.length, (last) => !hasBadToken(text.slice(0, last + 1)))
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
  let count = 0
  if (Array.isArray(value)) for (const item of value) count += countMembers(item)
  else for (const name in value) count += 1 + countMembers(value[name as keyof object])
  return count
}

/** A string, with the colon that makes it a name, or a brace. */
const TOKEN = /("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|[{}]/g

function findDuplicate(text: string): { name: string; offset: number } {
  const open: Set<string>[] = []
  for (const { 0: token, 1: string, 2: colon, index } of text.matchAll(TOKEN)) {
    if (token === '{') open.push(new Set())
    else if (token === '}') open.pop()
    else if (colon) {
      const name = JSON.parse(string) as string
      const names = open.at(-1)!
      if (names.has(name)) return { name, offset: index }
      names.add(name)
    }
  }
  throw new Error('the count of members differs, yet no name repeats')
}
