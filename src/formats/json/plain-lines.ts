import { CID_BYTES, digestOf, spellCid, writeCid } from '../../atproto/cid.js'
import { ByteWriter } from '../../atproto/value/byte-writer.js'
import { JsonWriter } from '../../atproto/value/json-writer.js'
import { type Slice, sliceOf, wordsOf } from '../../base/byte-source.js'
import type { Job } from '../../base/in-parallel.js'
import { LIMITS } from '../../base/limits.js'
import { type PackedRecords, startOf } from '../threads/packed-pages.js'

/** What stands around the collection, the rkey, the CID and the record. */
const PUNCTUATION = {
  ndjson: ['{"collection":"', '","rkey":"', '","cid":"', '","record":', '}\n'],
  tsv: ['', '\t', '\t', '\t', '\n'],
} as const

export type LineFormat = keyof typeof PUNCTUATION

/** Records whose keys need no escaping. */
export interface PlainPage extends PackedRecords {
  /** What follows each record in its line. */
  tails: string[] | undefined
}

/** Gives no lines for a page that holds a record that JSON cannot show exactly. */
export const PLAIN_LINES: Job<LineFormat, PlainPage | undefined, Uint8Array | undefined> = {
  name: 'plain lines',
  start(format) {
    const writer = new LineWriter(format)
    return (page) => page && writePage(writer, page)
  },
}

function writePage(writer: LineWriter, page: PlainPage): Uint8Array | undefined {
  const { keys, records, ends, hasCids, tails } = page
  const { bytes, words } = sliceOf(Buffer.from(records.buffer, records.byteOffset, records.length))
  const keyBytes = Buffer.from(keys)
  writer.clear()
  for (let index = 0, key = 0; index < ends.length; index++) {
    const record = { bytes, words, start: startOf(page, index), end: ends[index] }
    key = writer.begin(keyBytes, key)
    if (!writer.finish(record, hasCids, tails?.[index])) return undefined
  }
  return writer.lines()
}

const CID_TEXT_BYTES = 59
const [SLASH, NUL] = Buffer.from('/\0')

/** Goes from bytes to bytes, which is three times as fast as making a row of each record. */
export class LineWriter {
  readonly #out = new ByteWriter()
  readonly #json = new JsonWriter(this.#out)
  readonly #cid = Buffer.alloc(CID_BYTES)
  readonly #punctuation: Record<'opening' | 'beforeRkey' | 'beforeCid' | 'beforeRecord' | 'closing', Snippet>
  #tail = new Snippet('')

  constructor(format: LineFormat) {
    const [opening, beforeRkey, beforeCid, beforeRecord, closing] = PUNCTUATION[format].map(
      (text) => new Snippet(text),
    )
    this.#punctuation = { opening, beforeRkey, beforeCid, beforeRecord, closing }
  }

  clear(): void {
    this.#out.length = 0
  }

  get size(): number {
    return this.#out.length
  }

  /** A copy of those since `clear`. */
  lines(): Uint8Array {
    return new Uint8Array(this.#out.view())
  }

  /** Starts a line with the key at `at`, which NUL ends. Returns the place after that. */
  begin(keys: Buffer, at: number): number {
    const out = this.#out
    const { opening, beforeRkey } = this.#punctuation
    opening.writeTo(out)
    const rkey = copyUpTo(SLASH, keys, at, out)
    beforeRkey.writeTo(out)
    return copyUpTo(NUL, keys, rkey, out)
  }

  /** With `hasCid`, the record's binary CID lies just before it. False if JSON cannot show it exactly. */
  finish(record: Slice, hasCid: boolean, tail?: string): boolean {
    const out = this.#out
    const { beforeCid, beforeRecord, closing } = this.#punctuation
    beforeCid.writeTo(out)
    this.#writeCid(hasCid ? record.bytes : this.#cidOf(record), hasCid ? record.start - CID_BYTES : 0)
    beforeRecord.writeTo(out)
    if (this.#json.write(record) !== undefined) return false
    if (tail !== undefined) this.#writeTail(tail)
    closing.writeTo(out)
    return true
  }

  #cidOf({ bytes, start, end }: Slice): Buffer {
    writeCid(this.#cid, 0, digestOf(bytes.subarray(start, end)))
    return this.#cid
  }

  #writeCid(bytes: Buffer, at: number): void {
    const out = this.#out
    out.length = spellCid(out.reserve(CID_TEXT_BYTES), out.length, bytes, at, at + CID_BYTES)
  }

  #writeTail(text: string): void {
    if (text !== this.#tail.text) this.#tail = new Snippet(text)
    this.#tail.writeTo(this.#out)
  }
}

/** Returns the place after the `stop` byte. */
function copyUpTo(stop: number, bytes: Buffer, from: number, out: ByteWriter): number {
  const target = out.reserve(LIMITS.keyBytes)
  let to = out.length
  while (from < bytes.length && bytes[from] !== stop) target[to++] = bytes[from++]
  out.length = to
  return from + 1
}

/** A short text that is written often, four bytes at a time. */
class Snippet {
  readonly text: string
  readonly #length: number
  readonly #words: DataView

  constructor(text: string) {
    this.text = text
    this.#length = Buffer.byteLength(text)
    this.#words = wordsOf(Buffer.from(`${text}   `))
  }

  writeTo(out: ByteWriter): void {
    out.reserve(this.#length + 3)
    const { words, length } = out
    for (let at = 0; at < this.#length; at += 4) {
      words.setInt32(length + at, this.#words.getInt32(at, true), true)
    }
    out.length += this.#length
  }
}
