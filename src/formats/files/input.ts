import { fstatSync, readSync, statSync } from 'node:fs'
import { ByteWriter } from '../../atproto/value/byte-writer.js'
import { messageOf, RepobaseError, systemCode } from '../../base/errors.js'
import { checkSize, LIMITS } from '../../base/limits.js'
import { openDescriptor, withDescriptor } from './descriptor.js'

/** A path, bytes, or a stream of them. */
export type Origin = string | Uint8Array | AsyncIterable<Uint8Array>

/** What a format's reader is given. A pipe's `chunks` can be asked for only once. */
export interface Input {
  /** For messages. */
  readonly name: string
  /** Set for a folder or an ordinary file, which unlike a pipe can be read again and in any order. */
  readonly path?: string
  /** Set for an input that is already in memory. */
  readonly bytes?: Buffer
  readonly isFolder: boolean
  /** The first few thousand bytes, by which the format is told. */
  readonly start: Buffer
  chunks(): AsyncIterable<Buffer> | Iterable<Buffer>
}

const START_BYTES = 4096
const CHUNK_BYTES = 64 * 1024

/** Gives `work` the input, and lets go of a pipe afterwards. */
export async function withInput<T>(
  origin: Origin,
  name: string,
  work: (input: Input) => Promise<T>,
): Promise<T> {
  if (origin instanceof Uint8Array) return work(inputOfBytes(asBuffer(origin), name))
  if (typeof origin !== 'string') return withStream(origin, name, work)
  const stats = statSync(origin, { throwIfNoEntry: false })
  if (!stats?.isFile() && !stats?.isDirectory()) return withStream(chunksOfFile(origin), name, work)
  const [start = Buffer.alloc(0)] = stats.isFile() ? chunksOfFile(origin, START_BYTES) : []
  return work({
    name,
    path: origin,
    isFolder: stats.isDirectory(),
    start,
    chunks: () => chunksOfFile(origin),
  })
}

function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)
}

function inputOfBytes(bytes: Buffer, name: string): Input {
  const start = bytes.subarray(0, START_BYTES)
  return { name, bytes, isFolder: false, start, chunks: () => [bytes] }
}

async function withStream<T>(
  stream: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
  name: string,
  work: (input: Input) => Promise<T>,
): Promise<T> {
  const rest = (async function* () {
    for await (const chunk of stream) yield asBuffer(chunk)
  })()
  let start = Buffer.alloc(0)
  async function* chunks(): AsyncGenerator<Buffer> {
    yield start
    yield* rest
  }
  try {
    while (start.length < START_BYTES) {
      const next = await rest.next()
      if (next.done) break
      start = Buffer.concat([start, next.value])
    }
    return await work({ name, isFolder: false, start, chunks })
  } finally {
    await rest.return()
  }
}

/**
 * The chunks of an input, each after the `rest` that its reader left of the one before. A reader starts an
 * unfinished item anew, so a large rest is offered again only with much more, or with more than `limit` in all.
 */
export async function* withRest(
  input: Input,
  rest: () => Buffer,
  limit: number,
): AsyncGenerator<{ bytes: Buffer; isLast: boolean }> {
  let waiting: Buffer[] = []
  let waitingBytes = 0
  const joined = (): Buffer => (waiting.length === 1 ? waiting[0] : Buffer.concat(waiting))
  for await (const chunk of input.chunks()) {
    waiting.push(chunk)
    waitingBytes += chunk.length
    if (waitingBytes <= Math.min(4 * rest().length, limit)) continue
    yield { bytes: joined(), isLast: false }
    waiting = [rest()]
    waitingBytes = rest().length
  }
  yield { bytes: joined(), isLast: true }
}

function* chunksOfFile(path: string, size = CHUNK_BYTES): Generator<Buffer> {
  const file = explained(path, () => openDescriptor(path))
  try {
    const isSeekable = fstatSync(file.number).isFile()
    for (let position = 0; ;) {
      const chunk = Buffer.allocUnsafe(size)
      const count = explained(path, () => readSync(file.number, chunk, 0, size, isSeekable ? position : null))
      if (count === 0) return
      position += count
      yield chunk.subarray(0, count)
    }
  } finally {
    file.close()
  }
}

/** A file or a pipe, whole. */
export function readFile(path: string, limit: number = LIMITS.fileBytes): Buffer {
  const readAll = (file: number): Buffer => {
    const stats = fstatSync(file)
    checkSize(path, stats.size, limit)
    const out = new ByteWriter(stats.size + 1)
    for (;;) {
      const room = out.reserve(1)
      const position = stats.isFile() ? out.length : null
      const count = readSync(file, room, out.length, room.length - out.length, position)
      if (count === 0) return out.view()
      out.length += count
      checkSize(path, out.length, limit)
    }
  }
  return explained(path, () => withDescriptor(path, readAll))
}

export async function readStream(
  stream: AsyncIterable<Uint8Array>,
  name: string,
  limit: number = LIMITS.fileBytes,
): Promise<Buffer> {
  const out = new ByteWriter()
  for await (const chunk of stream) {
    checkSize(name, out.length + chunk.length, limit)
    out.append(chunk)
  }
  return out.view()
}

const CAUSES: Partial<Record<string, string>> = {
  ENOENT: 'there is no such file',
  EISDIR: 'it is a folder',
  EACCES: 'permission is denied',
}

/** Runs a system call on `path`, and puts its failure in plain words. */
export function explained<T>(path: string, call: () => T): T {
  try {
    return call()
  } catch (error) {
    if (error instanceof RepobaseError) throw error
    const cause = CAUSES[systemCode(error)]
    throw new RepobaseError(
      cause ? 'invalid_input' : 'io',
      `cannot read ${path}: ${cause ?? messageOf(error)}`,
    )
  }
}
