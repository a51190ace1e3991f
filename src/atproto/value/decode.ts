import { isUtf8 } from 'node:buffer'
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
import { formatCid, isCid } from '../cid.js'

export type Json = null | boolean | number | string | Json[] | JsonObject
export interface JsonObject {
  [field: string]: Json
}

/** A block that no JSON encodes back to. `loose` is its JSON where only the encoding is irregular. */
export interface Odd {
  reason: string
  loose?: string
}

/**
 * A DAG-CBOR map as atproto JSON text that encodes back to the same bytes, or the reason that there
 * is none. It goes from bytes to bytes, and makes no objects on the way.
 */
export function toJson(block: Buffer): string | Odd {
  return transcoder.run(block) ?? transcoder.text()
}

/** The same in UTF-8, for output. */
export function toJsonBytes(block: Buffer): Buffer | Odd {
  return transcoder.run(block) ?? Buffer.from(transcoder.out.view())
}

/** Whether a block might break the data model. False for nearly all, without making their JSON a string. */
export function needsCloserLook(block: Buffer): boolean {
  return transcoder.run(block) !== undefined || transcoder.unusual
}

/** What stands for an odd record. The encoder refuses it, so it is never stored in the record's place. */
export function standIn(block: Buffer, { reason }: Odd): JsonObject {
  return { $bytes: toBase64(block), $reason: reason }
}

export function decodeRecord(block: Buffer): JsonObject {
  const json = toJson(block)
  return typeof json === 'string' ? (JSON.parse(json) as JsonObject) : standIn(block, json)
}

/** Also reads a map whose fields are out of order. Undefined if the block has no JSON at all. */
export function decodeLoosely(block: Buffer): JsonObject | undefined {
  const json = toJson(block)
  const text = typeof json === 'string' ? json : json.loose
  return text === undefined ? undefined : (JSON.parse(text) as JsonObject)
}

export function toBase64(bytes: Buffer): string {
  return bytes.toString('base64').replace(/=+$/, '')
}

const QUOTE = 0x22
const COMMA = 0x2c
const DOLLAR = 0x24

class Transcoder {
  /** It holds a float, a blob, or a `$type` that is not a plain name. */
  unusual = false
  readonly out = new ByteWriter(1 << 16)
  #reader = new CborReader(Buffer.alloc(0))
  #sorted = true

  run(block: Buffer): Odd | undefined {
    const reader = (this.#reader = new CborReader(block))
    this.out.length = 0
    this.#sorted = true
    this.unusual = false
    try {
      if (block[0] >> 5 !== MAP) return { reason: 'it is not an object' }
      this.#value(1)
    } catch (error) {
      if (error instanceof Malformed) return { reason: error.message }
      throw error
    }
    if (reader.position < block.length) return { reason: 'it has bytes after its end' }
    if (!this.#sorted) return { reason: 'its fields are unsorted or repeated', loose: this.text() }
    if (!reader.shortest) return { reason: 'it has a number or length in a padded form', loose: this.text() }
    return undefined
  }

  text(): string {
    return this.out.bytes.toString('utf8', 0, this.out.length)
  }

  #value(depth: number): void {
    const reader = this.#reader
    const out = this.out
    const start = reader.position
    const major = reader.head()
    const { argument, bytes } = reader
    if (major === TEXT) return this.#string(reader.take(argument), reader.position)
    if (major === MAP || major === ARRAY) {
      if (depth > LIMITS.nesting) throw new Malformed(`it is nested more than ${LIMITS.nesting} deep`)
      return major === MAP ? this.#map(argument, depth) : this.#array(argument, depth)
    }
    if (major === UINT || major === NEGATIVE) {
      const integer = major === UINT ? argument : -1 - argument
      if (!Number.isSafeInteger(integer)) throw new Malformed('it has an integer beyond 2^53')
      return out.latin1(String(integer))
    }
    if (major === BYTES) {
      return out.text(`{"$bytes":"${toBase64(bytes.subarray(reader.take(argument), reader.position))}"}`)
    }
    if (major === TAG) {
      const cid = bytes.subarray(reader.link(), reader.position)
      if (!isCid(cid)) throw new Malformed('it has a link that is not a version 1 CID')
      return out.text(`{"$link":"${formatCid(cid)}"}`)
    }
    const value = simpleValue(bytes, start)
    if (typeof value === 'number') {
      this.unusual = true
      if (value % 1 !== 0 && Number.isFinite(value)) return out.latin1(String(value))
      throw new Malformed(`it has ${value} stored as a float`)
    }
    out.latin1(String(value))
  }

  #array(count: number, depth: number): void {
    this.out.byte(0x5b)
    for (let i = 0; i < count; i++) {
      if (i > 0) this.out.byte(COMMA)
      this.#value(depth + 1)
    }
    this.out.byte(0x5d)
  }

  #map(count: number, depth: number): void {
    const reader = this.#reader
    const out = this.out
    out.byte(0x7b)
    for (let i = 0, previous = 0, previousLength = -1; i < count; i++) {
      if (i > 0) out.byte(COMMA)
      const length = reader.expect(TEXT, 'a field name')
      const name = reader.take(length)
      if (
        length < previousLength ||
        (length === previousLength && !ascends(reader.bytes, previous, name, length))
      ) {
        this.#sorted = false
      }
      previous = name
      previousLength = length
      if (reader.bytes[name] === DOLLAR) this.#special(name, length)
      this.#string(name, name + length)
      out.byte(0x3a)
      this.#value(depth + 1)
    }
    out.byte(0x7d)
  }

  #special(name: number, length: number): void {
    const { bytes } = this.#reader
    if (spells(bytes, name, length, '$type')) {
      // Anything but text of five bytes or more: "blob" has four.
      const head = bytes[name + length]
      if (head >> 5 !== TEXT || (head & 31) < 5) this.unusual = true
    } else if (spells(bytes, name, length, '$link') || spells(bytes, name, length, '$bytes')) {
      throw new Malformed('it has a plain field named $link or $bytes')
    }
  }

  #string(start: number, end: number): void {
    const { bytes } = this.#reader
    const out = this.out
    const target = out.reserve(end - start + 2)
    let to = out.length
    let from = start
    target[to++] = QUOTE
    while (from < end && PLAIN[bytes[from]] === 1) target[to++] = bytes[from++]
    if (from === end) {
      target[to] = QUOTE
      out.length = to + 1
      return
    }
    const text = bytes.toString('utf8', start, end)
    if (text.includes('\ufffd') && !isUtf8(bytes.subarray(start, end))) {
      throw new Malformed('it has text that is not UTF-8')
    }
    out.text(inert(JSON.stringify(text)))
  }
}

function ascends(bytes: Buffer, first: number, second: number, length: number): boolean {
  for (let i = 0; i < length; i++) {
    if (bytes[first + i] !== bytes[second + i]) return bytes[first + i] < bytes[second + i]
  }
  return false
}

const transcoder = new Transcoder()
