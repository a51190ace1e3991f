import { closeSync, openSync, unlinkSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { type ByteSource, bytesInMemory, bytesOfFile, readFully } from './byte-source.js'
import { messageOf, RepobaseError } from './errors.js'
import { checkSize, LIMITS } from './limits.js'

const NAME = 'a temporary file'
const WINDOW_BYTES = 2 ** 16

/**
 * Takes bytes of any amount, to be read afterwards. What does not fit in `capacity` goes to a temporary
 * file that has no name, so nobody else can open it and nothing is left however the process ends.
 */
export class Spool {
  size = 0
  readonly #buffer: Buffer
  #held = 0
  #descriptor: number | undefined

  constructor(capacity = 4 * 2 ** 20) {
    // Memory that is never written to costs nothing.
    this.#buffer = Buffer.allocUnsafeSlow(capacity)
  }

  append(bytes: Uint8Array): void {
    this.size += bytes.length
    if (this.#held + bytes.length > this.#buffer.length) this.#flush()
    if (bytes.length > this.#buffer.length) return this.#write(bytes)
    this.#buffer.set(bytes, this.#held)
    this.#held += bytes.length
  }

  /** Valid until the next `append`. */
  read(position: number, length: number): Buffer {
    if (this.#descriptor === undefined) return this.#buffer.subarray(position, position + length)
    if (this.#held > 0) this.#flush()
    const bytes = Buffer.allocUnsafe(length)
    readFully(this.#descriptor, NAME, bytes, 0, length, position)
    return bytes
  }

  /** Ends the writing, and hands the file over to the result. */
  async finish(): Promise<ByteSource> {
    if (this.#descriptor === undefined) {
      return bytesInMemory(Buffer.from(this.#buffer.subarray(0, this.#held)))
    }
    this.#flush()
    const descriptor = this.#descriptor
    this.#descriptor = undefined
    return bytesOfFile(descriptor, NAME)
  }

  close(): void {
    if (this.#descriptor !== undefined) closeSync(this.#descriptor)
    this.#descriptor = undefined
  }

  #flush(): void {
    this.#write(this.#buffer.subarray(0, this.#held))
    this.#held = 0
  }

  #write(bytes: Uint8Array): void {
    try {
      this.#descriptor ??= openNameless()
      writeFileSync(this.#descriptor, bytes)
    } catch (error) {
      const cause = messageOf(error).split(',')[0]
      throw new RepobaseError('io', `cannot write ${NAME} in ${tmpdir()}: ${cause}; TMPDIR names the folder`)
    }
  }
}

/** Reads a spool from start to end, with a system call only now and then. */
export class SpoolReader {
  readonly size: number
  position = 0
  readonly #spool: Spool
  #window: Buffer = Buffer.alloc(0)
  #taken = 0

  /** Nothing more may be appended. */
  constructor(spool: Spool) {
    this.size = spool.size
    this.#spool = spool
  }

  get isDone(): boolean {
    return this.position === this.size
  }

  /** The bytes stay valid. */
  take(length: number): Buffer {
    if (this.#taken + length > this.#window.length) {
      const wanted = Math.min(Math.max(length, WINDOW_BYTES), this.size - this.position)
      this.#window = this.#spool.read(this.position, wanted)
      this.#taken = 0
    }
    this.position += length
    this.#taken += length
    return this.#window.subarray(this.#taken - length, this.#taken)
  }
}

function openNameless(): number {
  const path = join(tmpdir(), `repobase-${crypto.randomUUID()}`)
  const descriptor = openSync(path, 'wx+', 0o600)
  unlinkSync(path)
  return descriptor
}

/** All of a stream, in memory or in a temporary file. */
export async function spoolStream(
  stream: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
  name: string,
): Promise<ByteSource> {
  const spool = new Spool()
  try {
    for await (const chunk of stream) {
      checkSize(name, spool.size + chunk.length, LIMITS.streamBytes)
      spool.append(chunk)
    }
    return await spool.finish()
  } finally {
    spool.close()
  }
}
