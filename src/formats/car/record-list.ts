import { ByteWriter } from '../../atproto/value/byte-writer.js'
import { compareKeys, type Span } from '../../base/key-order.js'
import { LIMITS, PAGE } from '../../base/limits.js'
import { countBefore } from '../../base/search.js'

/** A record's key, and the number of its block. */
export interface Listed {
  key: string
  block: number
}

/** Neighbouring records, in about 16 bytes each. */
export interface Run {
  first: string
  /** That of all its keys, if they are known to have the right syntax. */
  collection: string | null
  blocks: Uint32Array
  /** For each key: how much it shares with the one before, the length of its rest, and that rest. */
  keys: Uint8Array
}

const HEAD_BYTES = 4

export class RunWriter {
  readonly #runs: Run[] = []
  readonly #keys = new ByteWriter()
  readonly #blocks = new Uint32Array(PAGE.entries)
  #count = 0
  #collection: string | null = null

  /** For the keys that follow. */
  setCollection(collection: string | null): void {
    if (collection !== this.#collection) this.#endRun()
    this.#collection = collection
  }

  /** `sharedBytes` is at most what the key has in common with the last one that was added. */
  add(key: Buffer, sharedBytes: number, block: number): void {
    const shared = this.#count === 0 ? 0 : sharedBytes
    const out = this.#keys
    const bytes = out.reserve(HEAD_BYTES + key.length)
    out.words.setUint16(out.length, shared, true)
    out.words.setUint16(out.length + 2, key.length - shared, true)
    let to = out.length + HEAD_BYTES
    for (let from = shared; from < key.length; from++) bytes[to++] = key[from]
    out.length = to
    this.#blocks[this.#count++] = block
    if (this.#count === PAGE.entries) this.#endRun()
  }

  finish(): Run[] {
    this.#endRun()
    return this.#runs
  }

  #endRun(): void {
    if (this.#count === 0) return
    const keys = Buffer.from(this.#keys.view())
    const first = keys.toString('utf8', HEAD_BYTES, HEAD_BYTES + keys.readUint16LE(2))
    this.#runs.push({ first, collection: this.#collection, blocks: this.#blocks.slice(0, this.#count), keys })
    this.#count = 0
    this.#keys.length = 0
  }
}

/** Steps through the keys of a run. */
export class KeyReader {
  /** The key and then NUL, valid until the next. */
  readonly bytes = Buffer.alloc(LIMITS.keyBytes + 1)
  #keys: Uint8Array = this.bytes
  #at = 0

  begin({ keys }: Run): void {
    this.#keys = keys
    this.#at = 0
  }

  /** Returns the key's length. */
  next(): number {
    const { bytes } = this
    const keys = this.#keys
    let at = this.#at
    let length = keys[at] | (keys[at + 1] << 8)
    const end = at + HEAD_BYTES + (keys[at + 2] | (keys[at + 3] << 8))
    for (at += HEAD_BYTES; at < end; at++) bytes[length++] = keys[at]
    bytes[length] = 0
    this.#at = end
    return length
  }
}

const reader = new KeyReader()

export function readRun(run: Run): Listed[] {
  const records: Listed[] = []
  reader.begin(run)
  for (let index = 0; index < run.blocks.length; index++) {
    records.push({ key: reader.bytes.toString('utf8', 0, reader.next()), block: run.blocks[index] })
  }
  return records
}

/** The records of a tree that has been checked, in key order. */
export class RecordList {
  readonly size: number
  readonly runs: readonly Run[]

  constructor(runs: Run[]) {
    this.runs = runs
    this.size = runs.reduce((sum, run) => sum + run.blocks.length, 0)
  }

  /** For keys in any order. Of several records under one key, the last stays. */
  static sorting(runs: Run[]): RecordList {
    const blocks = new Map(runs.flatMap(readRun).map(({ key, block }) => [key, block]))
    const writer = new RunWriter()
    for (const key of [...blocks.keys()].sort(compareKeys)) writer.add(Buffer.from(key), 0, blocks.get(key)!)
    return new RecordList(writer.finish())
  }

  /** `keys` are in order. Absent ones are left out. */
  get(keys: readonly string[]): Listed[] {
    let held = -1
    let records = new Map<string, Listed>()
    return keys.flatMap((key) => {
      const index = this.#indexOf(key)
      if (index !== held) records = new Map(readRun(this.runs[index]).map((record) => [record.key, record]))
      held = index
      return records.get(key) ?? []
    })
  }

  /** The records of a span, some at a time. */
  *within({ from, to }: Span, reverse = false): Generator<Listed[]> {
    const first = Math.max(this.#indexOf(from), 0)
    const last = to === undefined ? this.runs.length - 1 : this.#indexOf(to)
    const isWithin = ({ key }: Listed): boolean =>
      compareKeys(key, from) >= 0 && (to === undefined || compareKeys(key, to) < 0)
    for (let step = 0; step <= last - first; step++) {
      const index = reverse ? last - step : first + step
      const all = readRun(this.runs[index])
      const records = index === first || index === last ? all.filter(isWithin) : all
      yield reverse ? records.reverse() : records
    }
  }

  /** The last run that starts at or before a key, or -1. */
  #indexOf(key: string): number {
    return countBefore(this.runs.length, (index) => compareKeys(this.runs[index].first, key) <= 0) - 1
  }
}
