import { CID_BYTES, digestOf, spellCid, writeCid } from '../../atproto/cid.js'
import { ByteWriter } from '../../atproto/value/byte-writer.js'
import { JsonWriter } from '../../atproto/value/json-writer.js'
import { wordsOf } from '../../base/byte-source.js'
import type { Job } from '../../base/in-parallel.js'

/** What stands around the collection, the rkey, the CID and the record. */
const PUNCTUATION = {
  ndjson: ['{"collection":"', '","rkey":"', '","cid":"', '","record":', '}\n'],
  tsv: ['', '\t', '\t', '\t', '\n'],
} as const

export type LineFormat = keyof typeof PUNCTUATION

/** Records whose keys need no escaping, packed so that a thread can be sent them cheaply. */
export interface PackedPage {
  /** Each followed by a line feed. */
  keys: string
  /** The records one after another, each after its binary CID if `hasCids`. */
  bytes: Uint8Array
  ends: Int32Array
  hasCids: boolean
  /** What follows each record in its line. */
  tails: string[] | undefined
}

/** Gives no lines for a page that holds a record that JSON cannot show exactly. */
export const PLAIN_LINES: Job<LineFormat, PackedPage | undefined, { bytes: Uint8Array } | undefined> = {
  name: 'plain lines',
  start(format) {
    const writer = new LineWriter(format)
    return (page) => page && writer.write(page)
  },
}

const CID_TEXT_BYTES = 59

/** Goes from bytes to bytes, which is three times as fast as making a row of each record. */
class LineWriter {
  readonly #punctuation: readonly string[]
  readonly #out = new ByteWriter()
  readonly #json = new JsonWriter(this.#out)
  readonly #cid = Buffer.alloc(CID_BYTES)
  /** The last key's collection with its slash, and all of its line before the rkey. */
  #prefix = '/'
  #opening = Buffer.alloc(0)
  #tail = ''
  #closing: Buffer

  constructor(format: LineFormat) {
    this.#punctuation = PUNCTUATION[format]
    this.#closing = Buffer.from(this.#punctuation[4])
  }

  write({ keys, bytes: packed, ends, hasCids, tails }: PackedPage): { bytes: Uint8Array } | undefined {
    const out = this.#out
    const bytes = Buffer.from(packed.buffer, packed.byteOffset, packed.length)
    const words = wordsOf(bytes)
    const [, , beforeCid, beforeRecord] = this.#punctuation
    out.length = 0
    for (let index = 0, key = 0, from = 0; index < ends.length; from = ends[index++]) {
      const start = hasCids ? from + CID_BYTES : from
      const end = ends[index]
      key = this.#writeKey(keys, key)
      out.latin1(beforeCid)
      if (hasCids) this.#writeCid(bytes, from)
      else this.#writeCidOf(bytes.subarray(start, end))
      out.latin1(beforeRecord)
      if (this.#json.write({ bytes, words, start, end }) !== undefined) return undefined
      if (tails && tails[index] !== this.#tail) {
        this.#tail = tails[index]
        this.#closing = Buffer.from(this.#tail + this.#punctuation[4])
      }
      out.append(this.#closing)
    }
    const lines = Buffer.allocUnsafeSlow(out.length)
    out.bytes.copy(lines)
    return { bytes: lines }
  }

  /** Returns where the next key starts. */
  #writeKey(keys: string, start: number): number {
    if (!keys.startsWith(this.#prefix, start)) {
      const collection = keys.slice(start, keys.indexOf('/', start))
      this.#prefix = `${collection}/`
      this.#opening = Buffer.from(this.#punctuation[0] + collection + this.#punctuation[1])
    }
    const end = keys.indexOf('\n', start)
    this.#out.append(this.#opening)
    this.#out.latin1(keys, start + this.#prefix.length, end)
    return end + 1
  }

  #writeCidOf(record: Buffer): void {
    writeCid(this.#cid, 0, digestOf(record))
    this.#writeCid(this.#cid, 0)
  }

  #writeCid(bytes: Buffer, at: number): void {
    const out = this.#out
    out.length = spellCid(out.reserve(CID_TEXT_BYTES), out.length, bytes, at, at + CID_BYTES)
  }
}
