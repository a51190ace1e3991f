import { isUtf8 } from 'node:buffer'
import { type Slice, wordsOf } from '../../base/byte-source.js'
import { LIMITS } from '../../base/limits.js'
import { inert } from '../../base/wording.js'
import { ByteWriter, PLAIN } from './byte-writer.js'
import {
  ARRAY,
  BYTES,
  CborReader,
  Malformed,
  MAP,
  NEGATIVE,
  simpleValue,
  spells,
  TAG,
  TEXT,
  UINT,
} from './cbor.js'
import { isCid, spellCid } from '../cid.js'

const [QUOTE, COMMA, COLON, DOLLAR] = Buffer.from('",:$')
const [OPEN_ARRAY, CLOSE_ARRAY, OPEN_MAP, CLOSE_MAP] = Buffer.from('[]{}')

export function toBase64(bytes: Buffer): string {
  return bytes.toString('base64').replace(/=+$/, '')
}

/** Writes DAG-CBOR maps as atproto JSON. It goes from bytes to bytes, and makes no objects on the way. */
export class JsonWriter {
  // These describe the last map that was written.
  /** Only its encoding is irregular, so what was written is its JSON all the same. */
  isLoose = false
  /** It holds a float, a blob, a `$type` that is not a plain name, or a field named `$deleted`. */
  isUnusual = false
  /** Where the text of its own `$type` lies, if it has one that is not unusual. */
  typeStart = 0
  typeEnd = 0

  readonly out: ByteWriter
  readonly #cbor = new CborReader(Buffer.alloc(0))
  /** Of the reader's bytes. */
  #words = wordsOf(this.#cbor.bytes)
  #isSorted = true

  constructor(out = new ByteWriter()) {
    this.out = out
  }

  /** Appends JSON that encodes back to the same bytes. Otherwise says why there is none. */
  write({ bytes, words, start, end }: Slice): string | undefined {
    const cbor = this.#cbor.reset(bytes, start, end)
    this.#words = words
    this.#isSorted = true
    this.isLoose = this.isUnusual = false
    this.typeStart = this.typeEnd = 0
    if (start === end || bytes[start] >> 5 !== MAP) return 'it is not an object'
    try {
      this.#makeRoom()
      this.out.length = this.#value(this.out.length, 1)
    } catch (error) {
      if (error instanceof Malformed) return error.message
      throw error
    }
    if (cbor.position < end) return 'it has bytes after its end'
    if (this.#isSorted && cbor.shortest) return undefined
    this.isLoose = true
    return this.#isSorted
      ? 'it has a number or length in a padded form'
      : 'its fields are unsorted or repeated'
  }

  /**
   * Plain text and punctuation take at most three bytes for one of CBOR. With that much room they are
   * written unchecked, by methods that take the place to write at and return where they stopped.
   */
  #makeRoom(): number {
    this.out.reserve(3 * (this.#cbor.end - this.#cbor.position) + 2 * LIMITS.nesting)
    return this.out.length
  }

  #value(to: number, depth: number): number {
    const cbor = this.#cbor
    const start = cbor.position
    const major = cbor.head()
    const { argument } = cbor
    if (major === TEXT) return this.#string(to, cbor.take(argument), cbor.position)
    if (major === MAP) return this.#map(to, argument, depth)
    if (major === ARRAY) return this.#array(to, argument, depth)
    this.out.length = to
    this.#scalar(major, start)
    return this.#makeRoom()
  }

  #array(to: number, count: number, depth: number): number {
    const { out } = this
    if (depth > LIMITS.nesting) isTooDeep()
    out.bytes[to++] = OPEN_ARRAY
    for (let i = 0; i < count; i++) {
      if (i > 0) out.bytes[to++] = COMMA
      to = this.#value(to, depth + 1)
    }
    out.bytes[to] = CLOSE_ARRAY
    return to + 1
  }

  #map(to: number, count: number, depth: number): number {
    const cbor = this.#cbor
    const { bytes } = cbor
    const { out } = this
    if (depth > LIMITS.nesting) isTooDeep()
    let previous = 0
    let previousLength = -1
    out.bytes[to++] = OPEN_MAP
    for (let i = 0; i < count; i++) {
      if (i > 0) out.bytes[to++] = COMMA
      const length = cbor.expect(TEXT, 'a field name')
      const name = cbor.take(length)
      const isInOrder =
        length === previousLength ? ascends(bytes, previous, name, length) : length > previousLength
      if (!isInOrder) this.#isSorted = false
      previous = name
      previousLength = length
      const isType = bytes[name] === DOLLAR && this.#isType(name, length)
      to = this.#string(to, name, name + length)
      out.bytes[to++] = COLON
      const value = cbor.position
      to = this.#value(to, depth + 1)
      if (isType) this.#noteType(value, depth)
    }
    out.bytes[to] = CLOSE_MAP
    return to + 1
  }

  /** Also deals with the other names that start with a dollar. */
  #isType(name: number, length: number): boolean {
    const { bytes } = this.#cbor
    if (spells(bytes, name, length, '$type')) return true
    if (spells(bytes, name, length, '$link') || spells(bytes, name, length, '$bytes')) {
      throw new Malformed('it has a plain field named $link or $bytes')
    }
    if (spells(bytes, name, length, '$deleted')) this.isUnusual = true
    return false
  }

  /** Called just after the value, which starts at `value`, has been read. */
  #noteType(value: number, depth: number): void {
    const { bytes, position, argument: length } = this.#cbor
    // Anything but text of five bytes or more: "blob" has four.
    if (bytes[value] >> 5 !== TEXT || length < 5) this.isUnusual = true
    else if (depth === 1) {
      this.typeStart = position - length
      this.typeEnd = position
    }
  }

  #scalar(major: number, start: number): void {
    const cbor = this.#cbor
    const { argument, bytes } = cbor
    const { out } = this
    if (major === UINT || major === NEGATIVE) {
      const integer = major === UINT ? argument : -1 - argument
      if (!Number.isSafeInteger(integer)) throw new Malformed('it has an integer beyond 2^53')
      out.latin1(String(integer))
    } else if (major === BYTES) {
      out.text(`{"$bytes":"${toBase64(bytes.subarray(cbor.take(argument), cbor.position))}"}`)
    } else if (major === TAG) {
      const cid = bytes.subarray(cbor.link(), cbor.position)
      if (!isCid(cid)) throw new Malformed('it has a link that is not a version 1 CID')
      out.latin1('{"$link":"')
      out.length = spellCid(out.reserve(2 * cid.length + 2), out.length, cid, 0, cid.length)
      out.latin1('"}')
    } else {
      const value = simpleValue(bytes, start)
      if (typeof value === 'number') {
        this.isUnusual = true
        if (value % 1 === 0 || !Number.isFinite(value)) {
          throw new Malformed(`it has ${value} stored as a float`)
        }
      }
      out.latin1(String(value))
    }
  }

  #string(to: number, start: number, end: number): number {
    const { out } = this
    out.bytes[to++] = QUOTE
    const isPlain = end - start < 4 ? this.#copyBytes(to, start, end) : this.#copyWords(to, start, end)
    to = isPlain ? to + end - start : this.#escape(to, start, end)
    out.bytes[to] = QUOTE
    return to + 1
  }

  // These two say whether all that they copied is `PLAIN`.
  #copyBytes(to: number, start: number, end: number): boolean {
    const { bytes } = this.#cbor
    const target = this.out.bytes
    let plain = 1
    for (let from = start; from < end; from++) plain &= PLAIN[(target[to++] = bytes[from])]
    return plain === 1
  }

  /** Four bytes at a time, which is three times as fast. The last four may overlap those before. */
  #copyWords(to: number, start: number, end: number): boolean {
    const source = this.#words
    const target = this.out.words
    const shift = to - start
    const last = end - 4
    let word = source.getInt32(last, true)
    let marks = marksOf(word)
    target.setInt32(last + shift, word, true)
    for (let from = start; from < last; from += 4) {
      word = source.getInt32(from, true)
      marks |= marksOf(word)
      target.setInt32(from + shift, word, true)
    }
    return (marks & 0x80808080) === 0
  }

  #escape(to: number, start: number, end: number): number {
    this.out.length = to
    writeEscaped(this.out, this.#cbor.bytes.subarray(start, end))
    return this.#makeRoom()
  }
}

function isTooDeep(): never {
  throw new Malformed(`it is nested more than ${LIMITS.nesting} deep`)
}

/** Has the top bit of some byte set unless all four are `PLAIN`. Each term finds one kind that is not. */
function marksOf(word: number): number {
  const control = (word - 0x20202020) | 0
  const quote = ((word ^ 0x22222222) - 0x01010101) | 0
  const backslash = ((word ^ 0x5c5c5c5c) - 0x01010101) | 0
  const high = word | (word + 0x01010101)
  return control | quote | backslash | high
}

/** 1 for the bytes that can start a character that JSON or `inert` spells out. */
const SUSPECT = PLAIN.map((plain, byte) => Number(byte < 0x80 ? !plain : byte === 0xc2 || byte === 0xe2))

/** The JSON of the characters that start with such a byte, by their UTF-8. Null where it is the same. */
const escapes = new Map<number, string | null>()

function writeEscaped(out: ByteWriter, text: Buffer): void {
  if (!isUtf8(text)) throw new Malformed('it has text that is not UTF-8')
  for (let from = 0; from < text.length;) {
    const target = out.reserve(text.length - from)
    let to = out.length
    while (from < text.length && SUSPECT[text[from]] === 0) target[to++] = text[from++]
    out.length = to
    if (from === text.length) return

    const length = text[from] < 0x80 ? 1 : text[from] < 0xe0 ? 2 : 3
    const escape = escapeOf(text, from, length)
    if (escape !== null) out.latin1(escape)
    else for (let i = 0; i < length; i++) out.byte(text[from + i])
    from += length
  }
}

function escapeOf(text: Buffer, at: number, length: number): string | null {
  let code = 0
  for (let i = 0; i < length; i++) code = (code << 8) | text[at + i]
  let escape = escapes.get(code)
  if (escape === undefined) {
    const character = text.toString('utf8', at, at + length)
    const json = inert(JSON.stringify(character)).slice(1, -1)
    escape = json === character ? null : json
    escapes.set(code, escape)
  }
  return escape
}

function ascends(bytes: Buffer, first: number, second: number, length: number): boolean {
  for (let i = 0; i < length; i++) {
    if (bytes[first + i] !== bytes[second + i]) return bytes[first + i] < bytes[second + i]
  }
  return false
}
