import { at, refuse, RepobaseError } from '../../base/errors.js'
import { LIMITS } from '../../base/limits.js'
import { type Input, withRest } from '../files/input.js'
import { nameMistake } from '../files/mistakes.js'
import { measure } from './extent.js'
import { parse } from './parse.js'

export interface JsonValue {
  value: unknown
  /** The line on which it starts. */
  line: number
  /** Why there is no value. The message starts with the line, and does not name the file. */
  error?: RepobaseError
}

/**
 * The JSON values in a text, one after another: one to a line, pretty-printed, or both. The outermost
 * `listLevels` of each may be lists of records.
 */
export function* readJsonValues(bytes: Buffer, name: string, listLevels = 2): Generator<JsonValue> {
  checkIsText(bytes, name)
  for (const item of new Splitter(listLevels).split(bytes, true)) {
    if (item.error) throw item.error.reworded(`${name}, ${item.error.message}`)
    yield item
  }
}

/** Exactly one JSON value, of no more than one record. */
export function readJson(text: Buffer | string, name: string): unknown {
  const values = readJsonValues(typeof text === 'string' ? Buffer.from(text) : text, name, 0)
  const [first, second]: Iterable<JsonValue | undefined> = values
  if (!first) refuse(`${name} is empty, where JSON is expected`)
  if (second) refuse(`${name}, line ${second.line}: a second JSON value, where one is expected`)
  return first.value
}

/** The values of an input of any size, a chunk at a time. It goes on after one that is broken. */
export async function* streamJsonValues(input: Input): AsyncGenerator<Iterable<JsonValue>> {
  checkIsText(input.start, input.name)
  const splitter = new Splitter(2)
  for await (const { bytes, isLast } of withRest(input, () => splitter.rest, LIMITS.jsonBytes)) {
    yield splitter.split(bytes, isLast)
  }
}

function checkIsText(start: Buffer, name: string): void {
  const mistake = start.length > 0 && nameMistake(start)
  if (mistake) refuse(`${name} is not JSON: ${mistake}`)
}

const NEWLINE = 0x0a
const SPACE = 0x20
/** What the later lines of a pretty-printed value start with. */
const INNER_LINE = Buffer.from(' \t}]')

class Splitter {
  /** The bytes that the last `split` could not finish. The next must start with them. */
  rest: Buffer = Buffer.alloc(0)
  readonly #listLevels: number
  #line = 1
  /** Set while a broken value is being passed over. */
  #broken: 'line' | 'pretty' | undefined

  constructor(listLevels: number) {
    this.#listLevels = listLevels
  }

  *split(bytes: Buffer, isLast: boolean): Generator<JsonValue> {
    let start = this.#skip(bytes, 0)
    while (start < bytes.length && !this.#broken) {
      const line = this.#line
      let item: JsonValue
      try {
        const extent = at(
          () => `line ${line}`,
          () => measure(bytes, start, this.#listLevels),
        )
        if (extent.end >= bytes.length && !isLast) break
        item = { value: parse(bytes, start, extent, line), line }
        this.#line += extent.lines
        start = extent.end
      } catch (error) {
        if (!(error instanceof RepobaseError)) throw error
        item = { value: undefined, line, error }
        this.#broken = /^[[{]\r?\n/.test(bytes.toString('latin1', start, start + 3)) ? 'pretty' : 'line'
      }
      yield item
      start = this.#skip(bytes, start)
    }
    this.rest = bytes.subarray(start)
  }

  /** Passes over what is left of a broken value, then white space and byte order marks. */
  #skip(bytes: Buffer, from: number): number {
    let position = from
    while (this.#broken) {
      const newline = bytes.indexOf(NEWLINE, position)
      if (newline < 0) return bytes.length
      if (newline + 1 === bytes.length) return newline
      this.#line++
      position = newline + 1
      if (this.#broken === 'line' || !INNER_LINE.includes(bytes[position])) this.#broken = undefined
    }
    while (position < bytes.length) {
      const byte = bytes[position]
      if (byte === NEWLINE) this.#line++
      if (byte > 0 && byte <= SPACE) position++
      else if (byte === 0xef && bytes[position + 1] === 0xbb && bytes[position + 2] === 0xbf) position += 3
      else break
    }
    return position
  }
}
