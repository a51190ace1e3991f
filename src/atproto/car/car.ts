import { RepobaseError } from '../../base/errors.js'
import { LIMITS } from '../../base/limits.js'
import { grouped } from '../../base/wording.js'
import { spells } from '../value/cbor.js'
import { CID_BYTES, digestOf, endOfCid, formatCid, isBlockCid, parseCid } from '../cid.js'
import { decodeLoosely } from '../value/decode.js'
import { DigestIndex } from './digest-index.js'
import { isObject } from '../value/encode.js'
import type { Fault } from '../fault.js'
import { CHANGED, hashAhead, INTACT, UNCHECKED } from './hash-ahead.js'

/** Takes what `prefetch` reads, so that the compiler cannot leave the reads out. */
const sink = new Float64Array(1)

/** How many blocks to prefetch at once. */
export const PREFETCH = 128

/** A CAR file in memory. Blocks are numbered in file order, and hashed when first asked about. */
export class Car {
  readonly bytes: Buffer
  readonly root: Buffer
  /** Where the CID of each block starts, and where its content ends. */
  readonly cids: Uint32Array
  readonly ends: Uint32Array
  readonly index: DigestIndex
  /** Blocks that came more than once, and blocks under a kind of CID that no repo uses. */
  readonly repeated: number = 0
  readonly foreign: number = 0
  /** Why the file could not be read to its end. */
  readonly fault: Fault | undefined
  readonly #states: Uint8Array

  constructor(bytes: Buffer, willCheckAll = false) {
    this.bytes = bytes
    const header = readHeader(bytes)
    this.root = header.root

    // Sized for the smallest blocks; memory that is never touched costs nothing.
    const [cids, ends] = [0, 1].map(
      () => new Uint32Array(new SharedArrayBuffer(4 * Math.ceil(bytes.length / CID_BYTES))),
    )
    let count = 0
    for (let at = header.end; at < bytes.length; at = frame.end) {
      const problem = readFrame(bytes, at)
      const standard = frame.end - frame.start >= CID_BYTES && isBlockCid(bytes, frame.start)
      if (problem || !(standard || endOfCid(bytes, frame.start) <= frame.end)) {
        this.fault = {
          kind: 'file',
          place: `byte ${grouped(at)}`,
          message: problem ?? 'no block starts here',
        }
        break
      }
      if (standard) {
        cids[count] = frame.start
        ends[count++] = frame.end
      } else this.foreign++
    }

    this.cids = cids.subarray(0, count)
    this.ends = ends.subarray(0, count)
    this.#states = new Uint8Array(new SharedArrayBuffer(count))
    if (willCheckAll) this.hashAhead()
    this.index = new DigestIndex(bytes, this.cids)
    for (let block = 0; block < count; block++) {
      const earlier = this.index.put(block)
      if (earlier < 0) continue
      this.repeated++
      if (this.isIntact(earlier)) this.index.put(earlier)
    }
  }

  get size(): number {
    return this.cids.length
  }

  /** The block with a binary CID that is not in this file's bytes, or -1. */
  findCid(cid: Buffer): number {
    return cid.length === CID_BYTES ? this.index.find(0, new DataView(cid.buffer, cid.byteOffset)) : -1
  }

  /** Not checked: ask `isIntact` first. */
  content(block: number): Buffer {
    return this.bytes.subarray(this.cids[block] + CID_BYTES, this.ends[block])
  }

  /** The CID at an offset of the file, as text. */
  cidAt(offset: number): string {
    return formatCid(this.bytes, offset, offset + CID_BYTES)
  }

  /** Brings the start of some blocks into the processor's cache. In tight loops the waits for memory overlap. */
  prefetch(blocks: Int32Array): void {
    const { bytes, cids, ends } = this
    let sum = 0
    for (let i = 0; i < blocks.length; i++) sum += cids[blocks[i]] + ends[blocks[i]]
    for (let i = 0; i < blocks.length; i++) {
      const start = cids[blocks[i]] + CID_BYTES
      sum += bytes[start] | bytes[start + 64] | bytes[start + 128] | bytes[start + 192]
    }
    sink[0] = sum
  }

  /** For a caller who is about to ask after every block. */
  hashAhead(): void {
    hashAhead({ bytes: this.bytes, cids: this.cids, ends: this.ends, states: this.#states })
  }

  isIntact(block: number): boolean {
    if (this.#states[block] === UNCHECKED) {
      const intact = spells(this.bytes, this.cids[block] + 4, 32, digestOf(this.content(block)))
      this.#states[block] = intact ? INTACT : CHANGED
    }
    return this.#states[block] === INTACT
  }
}

/** Whether the bytes start as a CAR does: a length, then a small CBOR map. */
export function looksLikeCar(bytes: Buffer): boolean {
  readFrame(bytes, 0)
  return bytes[frame.start] === 0xa1 || bytes[frame.start] === 0xa2
}

/** What `readFrame` found last. One object serves every call. */
const frame = { start: 0, end: 0 }

function readFrame(bytes: Buffer, at: number): string | undefined {
  let length = 0
  for (let scale = 1, more = true; more && scale < 2 ** 42; scale *= 128) {
    length += (bytes[at] & 0x7f) * scale
    more = bytes[at++] >= 0x80
  }
  frame.start = at
  frame.end = at + length
  if (length > LIMITS.blockBytes + CID_BYTES) {
    return `a block claims ${grouped(length)} bytes, and the limit is ${grouped(LIMITS.blockBytes)}`
  }
  return frame.end > bytes.length ? 'the file is truncated: it ends inside a block' : undefined
}

function readHeader(bytes: Buffer): { root: Buffer; end: number } {
  const problem = readFrame(bytes, 0)
  const { version, roots } =
    (problem ? undefined : decodeLoosely(bytes.subarray(frame.start, frame.end))) ?? {}
  const first = Array.isArray(roots) ? roots[0] : undefined
  const root = isObject(first) && typeof first.$link === 'string' ? parseCid(first.$link) : undefined
  if (version === 1 && root) return { root, end: frame.end }
  throw new RepobaseError(
    'invalid_input',
    problem && looksLikeCar(bytes)
      ? 'the file is truncated: it ends inside its CAR header'
      : version === undefined
        ? 'it does not start with a CAR header'
        : 'it is not a repo, which is a version 1 CAR with a root',
  )
}
