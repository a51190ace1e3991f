import { type ByteSource, bytesInMemory, wordsOf } from '../../base/byte-source.js'
import { RepobaseError } from '../../base/errors.js'
import { LIMITS } from '../../base/limits.js'
import { grouped } from '../../base/wording.js'
import type { Fault } from '../fault.js'
import { CID_BYTES, endOfCid, isBlockCid, parseCid } from '../cid.js'
import { decodeLoosely } from '../value/decode.js'
import { isObject } from '../value/encode.js'
import type { BlockStore } from './blocks.js'
import { IndexedBlocks } from './indexed-blocks.js'

/** The blocks of a CAR, or of something that holds the same. They need not make a whole tree. */
export interface Car {
  /** The CID that the header names, which in a repo is the commit's. */
  root: string
  blocks: BlockStore
  /** How many blocks were passed over, being under a kind of CID that no repo uses. */
  foreign: number
  /** Why the file could not be read to its end. */
  fault?: Fault
  /** Frees the file, if the blocks are read from one in place. */
  close?(): void
}

/** The usual size of a block, for a guess at their number. */
const USUAL_BLOCK_BYTES = 300
/** For a file that is read in place. They save a read for each link, and take at most 50 MB. */
const KEPT_CIDS = 1_380_000
/** More than a frame's length and the part of any real CID that says how long it is. */
const HEAD_BYTES = 256

/** Finds where each block lies, and hashes none. Throws only if the header is not that of a repo. */
export function readCar(input: ByteSource | Uint8Array): Car {
  const file = input instanceof Uint8Array ? bytesInMemory(input) : input
  const { root, end } = readHeader(file)
  const expected = Math.min(file.size / USUAL_BLOCK_BYTES, 2 ** 21)
  const blocks = new IndexedBlocks(file, expected, file.words ? 0 : KEPT_CIDS)
  const frame = new Frame(file, end)
  let foreign = 0
  let fault: Fault | undefined
  while (frame.end < file.size && !fault) {
    const at = frame.end
    const problem = frame.next()
    const { bytes, words, head, start, length } = frame
    if (!problem && length >= CID_BYTES && isBlockCid(bytes, head)) blocks.add(words, head, start, length)
    else if (!problem && endOfCid(bytes.subarray(head, head + HEAD_BYTES), 0) <= length) foreign++
    else fault = { kind: 'file', place: `byte ${grouped(at)}`, message: problem ?? 'no block starts here' }
  }
  return { root, blocks, foreign, fault, close: () => file.close() }
}

/** Whether the bytes start as a CAR does: a length, then a small CBOR map. */
export function looksLikeCar(start: Uint8Array): boolean {
  const frame = new Frame(bytesInMemory(start), 0)
  frame.next()
  return start[frame.head] === 0xa1 || start[frame.head] === 0xa2
}

/** Steps through a file's frames: a length, and that many bytes. */
class Frame {
  /** Where the frame's bytes lie in the file. */
  start = 0
  length = 0
  end: number
  /** Its first bytes, or all, are at `head` in `bytes`. */
  bytes: Buffer = Buffer.alloc(0)
  words = wordsOf(this.bytes)
  head = 0
  readonly #file: ByteSource
  /** `bytes` holds the file up to `#scanEnd`, with a position less `#shift` as its offset. */
  #scanEnd = 0
  #shift = 0

  constructor(file: ByteSource, position: number) {
    this.#file = file
    this.end = position
  }

  /** Says what is wrong, if the frame is not whole. */
  next(): string | undefined {
    const { size } = this.#file
    if (this.#scanEnd < size && this.end + 2 * HEAD_BYTES > this.#scanEnd) this.#scan()
    let position = this.end
    let length = 0
    for (let scale = 1; scale < 2 ** 42; scale *= 128) {
      const byte = position < size ? this.bytes[position - this.#shift] : 0
      position++
      length += (byte & 0x7f) * scale
      if (byte < 0x80) break
    }
    this.head = position - this.#shift
    this.start = position
    this.length = length
    this.end = position + length
    if (length > LIMITS.blockBytes + CID_BYTES) {
      return `a block claims ${grouped(length)} bytes, and the limit is ${grouped(LIMITS.blockBytes)}`
    }
    return this.end > size ? 'the file is truncated: it ends inside a block' : undefined
  }

  #scan(): void {
    const { bytes, words, start, end } = this.#file.scan(this.end)
    this.bytes = bytes
    this.words = words
    this.#shift = this.end - start
    this.#scanEnd = end + this.#shift
  }
}

function readHeader(file: ByteSource): { root: string; end: number } {
  const frame = new Frame(file, 0)
  if (frame.next()) {
    throw new RepobaseError(
      'invalid_input',
      looksLikeCar(frame.bytes.subarray(0, file.size))
        ? 'the file is truncated: it ends inside its CAR header'
        : 'it does not start with a CAR header',
    )
  }
  const { bytes, start, end } = file.read(frame.start, frame.length)
  const { version, roots } = decodeLoosely(bytes.subarray(start, end)) ?? {}
  const root = Array.isArray(roots) && isObject(roots[0]) ? roots[0].$link : undefined
  if (version === 1 && typeof root === 'string' && parseCid(root)) return { root, end: frame.end }
  throw new RepobaseError(
    'invalid_input',
    version === undefined
      ? 'it does not start with a CAR header'
      : 'it is not a repo, which is a version 1 CAR with a root',
  )
}
