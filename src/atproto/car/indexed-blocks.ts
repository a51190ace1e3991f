import { type ByteSource, openShared } from '../../base/byte-source.js'
import { ByteWriter } from '../value/byte-writer.js'
import { CID_BYTES, type Digest, digestOf, writeCid } from '../cid.js'
import { Block, type BlockStore, findEach, type SharedBlocks } from './blocks.js'

/** Where blocks lie, each as its CID and then its content. It says what a position means. */
export type Medium = Pick<ByteSource, 'read'> &
  Partial<Pick<ByteSource, 'words' | 'checkUnchanged' | 'share'>>

// A block's row. Its position takes two numbers, so that a file may be larger than 2 GiB.
const [HASH, LENGTH, POSITION_LOW, POSITION_HIGH] = [0, 1, 2, 3]
const ROW = 4
const HIGH = 2 ** 30

const CACHE_LINE = 64
const PREFETCHED_BYTES = 5 * CACHE_LINE
/** Takes what is read ahead, so that the compiler cannot leave the reads out. */
const touched = new Int32Array(1)

/** Finds blocks by the bytes of their CIDs. It holds about 30 bytes for each, and none of their content. */
export class IndexedBlocks implements BlockStore {
  size = 0
  #repeated = 0
  #byteLength = 0
  /** The blocks before this one have their slots. The rest wait, as a second thread can start without. */
  #placed = 0
  readonly #medium: Medium
  /** Random, so that no file can be made to fill one slot. */
  readonly #seed = (Math.random() * 2 ** 32) | 0
  #rows: Int32Array
  /** A hash table of block numbers plus one, at most half full. */
  #slots: Int32Array
  /** The binary CIDs of the first blocks, so that finding those reads nothing. */
  readonly #cids: DataView<ArrayBuffer>
  #kept: number
  readonly #intactOriginals = new Set<number>()
  /** A `find` reads the block that a `load` will ask for next. */
  #lastNumber = -1
  #last: Block | undefined

  /** A good guess at `expected` saves growing. Where reads are slow, keep the CIDs of up to `kept` blocks. */
  constructor(medium: Medium, expected = 0, kept = 0) {
    const capacity = 2 ** Math.ceil(Math.log2(Math.max(expected, 64)))
    this.#medium = medium
    this.#rows = sharedIntegers(capacity * ROW)
    this.#slots = new Int32Array(capacity * 2)
    this.#cids = new DataView(new ArrayBuffer(kept * CID_BYTES, { maxByteLength: kept * CID_BYTES }))
    this.#kept = kept
  }

  /** These can be loaded, but not found. */
  static fromShared({ bytes, size, rows }: SharedBlocks): IndexedBlocks {
    const blocks = new IndexedBlocks(openShared(bytes))
    blocks.size = size
    blocks.#rows = rows
    return blocks
  }

  /** Notes the block at `position`, whose binary CID is at `at`. `length` includes the CID. */
  add(cid: DataView, at: number, position: number, length: number): void {
    if (this.size * ROW === this.#rows.length) this.#grow()
    if (this.size < this.#kept) {
      const to = this.size * CID_BYTES
      for (let i = 0; i < CID_BYTES; i += 4) this.#cids.setInt32(to + i, cid.getInt32(at + i, true), true)
    }
    const row = this.size++ * ROW
    this.#rows[row + HASH] = this.#hash(cid, at)
    this.#rows[row + LENGTH] = length
    this.#rows[row + POSITION_LOW] = position % HIGH
    this.#rows[row + POSITION_HIGH] = position / HIGH
    this.#byteLength += length
  }

  /** How many came under the CID of an earlier one. Of each such group, the first that is intact is found. */
  get repeated(): number {
    this.#place()
    return this.#repeated
  }

  find(cid: DataView, at: number): number {
    if (this.#placed < this.size) this.#place()
    const hash = this.#hash(cid, at)
    return this.#slots[this.#slotOfCid(cid, at, hash)] - 1
  }

  load(number: number): Block {
    if (number === this.#lastNumber) return this.#last!
    const row = number * ROW
    const position = this.#rows[row + POSITION_HIGH] * HIGH + this.#rows[row + POSITION_LOW]
    this.#last = new Block(this.#medium.read(position, this.#rows[row + LENGTH]))
    this.#lastNumber = number
    return this.#last
  }

  /**
   * A lookup waits for memory three times: for a slot, a row and the block's CID. Taking each step for all
   * the CIDs at once lets the waits overlap, which halves the time in a shuffled file.
   */
  findAll(cids: DataView, offsets: readonly number[], count: number, found: number[]): void {
    const { words } = this.#medium
    if (!words || words.byteLength >= HIGH || this.#placed < this.size) {
      return findEach(this, cids, offsets, count, found)
    }
    const rows = this.#rows
    const slots = this.#slots
    for (let i = 0; i < count; i++) found[i] = this.#hash(cids, offsets[i])
    for (let i = 0; i < count; i++) found[i] = slots[this.#slotOf(found[i], found[i])] - 1
    for (let i = 0; i < count; i++) {
      if (found[i] >= 0) touched[0] += words.getInt8(rows[found[i] * ROW + POSITION_LOW] + CID_BYTES / 2)
    }
    for (let i = 0; i < count; i++) {
      const isRight = found[i] >= 0 && isSameCid(words, rows[found[i] * ROW + POSITION_LOW], cids, offsets[i])
      if (!isRight) found[i] = this.find(cids, offsets[i])
    }
  }

  /** Brings the start of each block into the processor's cache. In tight loops the waits overlap. */
  prefetch(numbers: Uint32Array): void {
    const { words } = this.#medium
    if (!words || words.byteLength >= HIGH) return
    const rows = this.#rows
    let sum = 0
    for (let i = 0; i < numbers.length; i++) sum |= rows[numbers[i] * ROW]
    for (let i = 0; i < numbers.length; i++) {
      const start = rows[numbers[i] * ROW + POSITION_LOW]
      const length = Math.min(rows[numbers[i] * ROW + LENGTH], PREFETCHED_BYTES)
      for (let at = 0; at < length; at += CACHE_LINE) sum |= words.getInt8(start + at)
    }
    touched[0] = sum
  }

  /** Resizing gives the memory back at once, where the garbage collector would be in no hurry. */
  shrink(): void {
    this.#kept = 0
    this.#cids.buffer.resize(0)
  }

  checkUnchanged(): void {
    this.#medium.checkUnchanged?.()
  }

  share(): SharedBlocks | undefined {
    const bytes = this.#medium.share?.()
    return bytes && { bytes, byteLength: this.#byteLength, size: this.size, rows: this.#rows }
  }

  /** Hashes a block only once, however many copies of it follow. */
  #isSpoiled(number: number): boolean {
    if (this.#intactOriginals.has(number)) return false
    if (!this.load(number).isIntact()) return true
    this.#intactOriginals.add(number)
    return false
  }

  #hash(cid: DataView, at: number): number {
    let hash = this.#seed
    for (let i = at + 4; i < at + CID_BYTES; i += 4) hash = mix(hash, cid.getInt32(i, true))
    return hash ^ (hash >>> 15)
  }

  /** From `start` on, the first slot that is empty or holds a block with this hash. */
  #slotOf(hash: number, start: number): number {
    const slots = this.#slots
    const mask = slots.length - 1
    let slot = start & mask
    while (slots[slot] !== 0 && this.#rows[(slots[slot] - 1) * ROW + HASH] !== hash) slot = (slot + 1) & mask
    return slot
  }

  /** The slot that holds the CID's block, or else the empty one where it belongs. */
  #slotOfCid(cid: DataView, at: number, hash: number): number {
    for (let slot = this.#slotOf(hash, hash); ; slot = this.#slotOf(hash, slot + 1)) {
      if (this.#slots[slot] === 0 || this.#hasCid(this.#slots[slot] - 1, cid, at)) return slot
    }
  }

  #hasCid(number: number, cid: DataView, at: number): boolean {
    if (number < this.#kept) return isSameCid(this.#cids, number * CID_BYTES, cid, at)
    const { words, cidAt } = this.load(number)
    return isSameCid(words, cidAt, cid, at)
  }

  #place(): void {
    for (let number = this.#placed; number < this.size; number++) {
      const hash = this.#rows[number * ROW + HASH]
      const slot = this.#slotOf(hash, hash)
      if (this.#slots[slot] === 0) this.#slots[slot] = number + 1
      else this.#placeBesideItsLike(number, hash)
    }
    this.#placed = this.size
  }

  /** An earlier block has the same hash, and most likely the same CID. */
  #placeBesideItsLike(number: number, hash: number): void {
    const { words, cidAt } = this.load(number)
    const slot = this.#slotOfCid(words, cidAt, hash)
    const earlier = this.#slots[slot] - 1
    if (earlier >= 0) this.#repeated++
    if (earlier < 0 || this.#isSpoiled(earlier)) this.#slots[slot] = number + 1
  }

  #grow(): void {
    const rows = sharedIntegers(this.#rows.length * 2)
    const slots = new Int32Array(this.#slots.length * 2)
    const mask = slots.length - 1
    rows.set(this.#rows)
    for (const held of this.#slots) {
      if (held === 0) continue
      let slot = rows[(held - 1) * ROW + HASH] & mask
      while (slots[slot] !== 0) slot = (slot + 1) & mask
      slots[slot] = held
    }
    this.#rows = rows
    this.#slots = slots
  }
}

/** One step of a hash that is quick, and no more than that. */
export function mix(hash: number, value: number): number {
  return Math.imul(hash ^ (hash >>> 15) ^ value, 0x2c1b3c6d)
}

function isSameCid(first: DataView, firstAt: number, second: DataView, secondAt: number): boolean {
  let differences = 0
  for (let i = 0; i < CID_BYTES; i += 4) {
    differences |= first.getInt32(firstAt + i, true) ^ second.getInt32(secondAt + i, true)
  }
  return differences === 0
}

function sharedIntegers(count: number): Int32Array {
  return new Int32Array(new SharedArrayBuffer(count * 4))
}

/** Blocks that are put in one by one. */
export class MemoryBlocks extends IndexedBlocks {
  readonly #out: ByteWriter

  constructor(expected = 0) {
    const out = new ByteWriter()
    super(
      { read: (start, length) => ({ bytes: out.bytes, words: out.words, start, end: start + length }) },
      expected,
    )
    this.#out = out
  }

  /** Copies the content. Give its digest if it is known, which saves hashing. */
  put(content: Uint8Array, digest: Digest = digestOf(content)): Digest {
    const out = this.#out
    const start = out.length
    out.length = writeCid(out.reserve(CID_BYTES), start, digest)
    out.append(content)
    this.add(out.words, start, start, out.length - start)
    return digest
  }
}
