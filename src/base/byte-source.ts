import { closeSync, fstatSync, read, readSync } from 'node:fs'
import { messageOf, RepobaseError } from './errors.js'

/** Some bytes within a larger buffer. Unlike a view of them, it costs next to nothing to make. */
export interface Slice {
  readonly bytes: Buffer
  /** The same buffer, to be read four bytes at a time. */
  readonly words: DataView
  readonly start: number
  readonly end: number
}

export function wordsOf(bytes: Uint8Array): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length)
}

export function sliceOf(bytes: Buffer): Slice {
  return { bytes, words: wordsOf(bytes), start: 0, end: bytes.length }
}

/** Bytes that are read by position: those of a buffer, or of a file that is too large to hold. */
export interface ByteSource {
  readonly size: number
  /** The slice stays valid. */
  read(position: number, length: number): Slice
  /** For a pass from start to end: a megabyte or more from `position` on, valid until the next call. */
  scan(position: number): Slice
  /** Set if all the bytes are in memory. */
  readonly words?: DataView
  /** Throws if the bytes may no longer be those that were read before. */
  checkUnchanged(): void
  /** What `openShared` needs on another thread. Undefined if only this one can read them. */
  share(): SharedBytes | undefined
  close(): void
}

export type SharedBytes = Uint8Array | { descriptor: number; name: string }

/** A file up to this size is read whole, which is about twice as fast as reading it in place. */
export const WHOLE_BYTES = 100 * 2 ** 20
const SCAN_BYTES = 2 ** 20
/** Small reads share a buffer of this size, which saves allocating one for each. */
const SLAB_BYTES = 2 ** 16
const NEAR_BYTES = 16

export function bytesInMemory(bytes: Uint8Array): ByteSource {
  return new MemoryBytes(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length))
}

/** Takes over an open file, and closes it. */
export async function bytesOfFile(descriptor: number, name: string): Promise<ByteSource> {
  const file = new FileBytes(descriptor, name)
  forgotten.register(file, descriptor, file)
  if (file.size > WHOLE_BYTES) return file
  try {
    // Shared memory is always fresh, which makes it slow to fill. No second thread reads a small file.
    const isSmall = file.size < SCAN_BYTES
    const bytes = isSmall ? Buffer.allocUnsafeSlow(file.size) : Buffer.from(new SharedArrayBuffer(file.size))
    await readInHalves(descriptor, name, bytes)
    return new MemoryBytes(bytes)
  } finally {
    file.close()
  }
}

/** Most of the time goes to first touching the memory, which two cores do side by side. */
async function readInHalves(descriptor: number, name: string, bytes: Buffer): Promise<void> {
  if (bytes.length < SCAN_BYTES) return readFully(descriptor, name, bytes, 0, bytes.length, 0)
  const half = bytes.length >> 1
  // Whatever this read leaves undone is tried again below, where a failure is put into words.
  const secondHalf = new Promise<number>((resolve) => {
    read(descriptor, bytes, half, bytes.length - half, half, (error, count) => resolve(error ? 0 : count))
  })
  try {
    readFully(descriptor, name, bytes, 0, half, 0)
  } finally {
    await secondHalf
  }
  const done = half + (await secondHalf)
  readFully(descriptor, name, bytes, done, bytes.length - done, done)
}

export function openShared(shared: SharedBytes): ByteSource {
  return 'descriptor' in shared ? new FileBytes(shared.descriptor, shared.name) : bytesInMemory(shared)
}

/** Closes the files of callers who do not. */
const forgotten = new FinalizationRegistry(closeSync)

class MemoryBytes implements ByteSource {
  readonly size: number
  readonly words: DataView
  readonly #bytes: Buffer

  constructor(bytes: Buffer) {
    this.size = bytes.length
    this.words = wordsOf(bytes)
    this.#bytes = bytes
  }

  read(position: number, length: number): Slice {
    return { bytes: this.#bytes, words: this.words, start: position, end: position + length }
  }

  scan(position: number): Slice {
    return this.read(position, this.size - position)
  }

  checkUnchanged(): void {}

  share(): SharedBytes | undefined {
    return this.#bytes.buffer instanceof SharedArrayBuffer ? this.#bytes : undefined
  }

  close(): void {}
}

class FileBytes implements ByteSource {
  readonly size: number
  readonly #name: string
  readonly #modified: number
  #descriptor: number | undefined
  #slab = sliceOf(Buffer.alloc(0))
  #slabUsed = 0
  /** Where reads follow one another, a slab is filled at once, which saves a system call for each. */
  #ahead = this.#slab
  #aheadPosition = 0
  #lastEnd = 0
  #scanned: Slice | undefined

  constructor(descriptor: number, name: string) {
    const { size, mtimeMs } = fstatSync(descriptor)
    this.size = size
    this.#name = name
    this.#modified = mtimeMs
    this.#descriptor = descriptor
  }

  read(position: number, length: number): Slice {
    const follows = position >= this.#lastEnd && position < this.#lastEnd + NEAR_BYTES
    this.#lastEnd = position + length
    if (follows && length < SLAB_BYTES && !this.#isAhead(position, length)) {
      const slab = sliceOf(Buffer.allocUnsafeSlow(SLAB_BYTES))
      this.#ahead = this.#fill(slab, 0, Math.min(SLAB_BYTES, this.size - position), position)
      this.#aheadPosition = position
    }
    if (!this.#isAhead(position, length)) return this.#readAlone(position, length)
    const start = position - this.#aheadPosition
    return { bytes: this.#ahead.bytes, words: this.#ahead.words, start, end: start + length }
  }

  #isAhead(position: number, length: number): boolean {
    return position >= this.#aheadPosition && position + length <= this.#aheadPosition + this.#ahead.end
  }

  #readAlone(position: number, length: number): Slice {
    if (this.#slabUsed + length > this.#slab.end) {
      this.#slab = sliceOf(Buffer.allocUnsafeSlow(Math.max(length, SLAB_BYTES)))
      this.#slabUsed = 0
    }
    const start = this.#slabUsed
    this.#slabUsed += length
    return this.#fill(this.#slab, start, length, position)
  }

  scan(position: number): Slice {
    this.#scanned ??= sliceOf(Buffer.allocUnsafeSlow(SCAN_BYTES))
    return this.#fill(this.#scanned, 0, Math.min(SCAN_BYTES, this.size - position), position)
  }

  checkUnchanged(): void {
    const { size, mtimeMs } = fstatSync(this.#open())
    if (size !== this.size || mtimeMs !== this.#modified) throw changed(this.#name)
  }

  share(): SharedBytes {
    return { descriptor: this.#open(), name: this.#name }
  }

  close(): void {
    if (forgotten.unregister(this)) closeSync(this.#open())
    this.#descriptor = undefined
  }

  #open(): number {
    if (this.#descriptor === undefined) throw new RepobaseError('usage', `${this.#name} is closed`)
    return this.#descriptor
  }

  #fill({ bytes, words }: Slice, start: number, length: number, position: number): Slice {
    readFully(this.#open(), this.#name, bytes, start, length, position)
    return { bytes, words, start, end: start + length }
  }
}

export function readFully(
  descriptor: number,
  name: string,
  target: Buffer,
  start: number,
  length: number,
  position: number,
): void {
  for (let done = 0; done < length;) {
    let count: number
    try {
      count = readSync(descriptor, target, start + done, length - done, position + done)
    } catch (error) {
      throw new RepobaseError('io', `cannot read ${name}: ${messageOf(error)}`, { cause: error })
    }
    if (count === 0) throw changed(name)
    done += count
  }
}

function changed(name: string): RepobaseError {
  return new RepobaseError('io', `${name} changed while it was being read; try again`)
}
