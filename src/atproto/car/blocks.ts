import { type SharedBytes, type Slice, wordsOf } from '../../base/byte-source.js'
import { spells } from '../value/cbor.js'
import { CID_BYTES, digestOf, formatCid, isBlockCid, parseCid, writeCid } from '../cid.js'

/** All that tree code knows of where blocks are kept. Nothing in it is checked against its hash. */
export interface BlockStore {
  /** Blocks are numbered from 0, so that a reader can mark them in an array of this size. */
  readonly size: number
  /** How many came under the CID of an earlier one. */
  readonly repeated?: number
  /** The number of the block whose binary CID is at `at`, or -1. */
  find(cid: DataView, at: number): number
  load(number: number): Block
  /** As `findEach`, but faster. */
  findAll?(cids: DataView, offsets: readonly number[], count: number, found: number[]): void
  /** A hint that these blocks are about to be read. */
  prefetch?(numbers: Uint32Array): void
  /** A hint that the tree has been walked, so that what only speeds up `find` can go. */
  shrink?(): void
  /** Throws if blocks that were checked may have changed since. */
  checkUnchanged?(): void
  /** What a second thread needs to read the same blocks, if it can. */
  share?(): SharedBlocks | undefined
}

/** Where blocks lie, as plain data that a thread can be sent. */
export interface SharedBlocks {
  bytes: SharedBytes
  /** Of all the blocks together. */
  byteLength: number
  size: number
  rows: Int32Array
}

/** A block's content, from `start` to `end`, with its binary CID just before it. */
export class Block implements Slice {
  readonly bytes: Buffer
  readonly words: DataView
  readonly cidAt: number
  readonly start: number
  readonly end: number

  /** From a slice that holds both. */
  constructor({ bytes, words, start, end }: Slice) {
    this.bytes = bytes
    this.words = words
    this.cidAt = start
    this.start = start + CID_BYTES
    this.end = end
  }

  get cid(): string {
    return formatCid(this.bytes, this.cidAt, this.start)
  }

  content(): Buffer {
    return this.bytes.subarray(this.start, this.end)
  }

  withCid(): Buffer {
    return this.bytes.subarray(this.cidAt, this.end)
  }

  isIntact(): boolean {
    // A plain view is made in half the time of a Buffer.
    const content = new Uint8Array(
      this.words.buffer,
      this.words.byteOffset + this.start,
      this.end - this.start,
    )
    return spells(this.bytes, this.cidAt + 4, 32, digestOf(content))
  }
}

/** Puts into `found` the blocks of the first `count` of some binary CIDs. */
export function findEach(
  blocks: BlockStore,
  cids: DataView,
  offsets: readonly number[],
  count: number,
  found: number[],
): void {
  for (let i = 0; i < count; i++) found[i] = blocks.find(cids, offsets[i])
}

/** The number of the block with a CID, given as text or as a digest, or -1. */
export function findBlock(blocks: BlockStore, link: string): number {
  const cid = binaryCid(link)
  return cid ? blocks.find(wordsOf(cid), 0) : -1
}

/** A block's content, if it is there and matches its hash. */
export function getBlock(blocks: BlockStore, link: string): Buffer | undefined {
  const number = findBlock(blocks, link)
  const block = number < 0 ? undefined : blocks.load(number)
  return block?.isIntact() ? block.content() : undefined
}

/** Undefined for a kind of CID that no repo uses. */
export function binaryCid(link: string): Buffer | undefined {
  if (link.length === 32) {
    const cid = Buffer.allocUnsafe(CID_BYTES)
    writeCid(cid, 0, link)
    return cid
  }
  const cid = parseCid(link)
  return cid?.length === CID_BYTES && isBlockCid(cid, 0) ? cid : undefined
}
