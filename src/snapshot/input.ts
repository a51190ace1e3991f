import { readFileSync, statSync } from 'node:fs'
import { messageOf, RepobaseError, systemCode } from '../errors.js'
import { LIMITS, PAGE } from '../limits.js'
import { grouped } from '../wording.js'

const CAUSES: Record<string, string> = {
  ENOENT: 'there is no such file',
  EISDIR: 'it is a folder',
  EACCES: 'permission is denied',
}

export function readFile(path: string): Buffer {
  try {
    if (statSync(path).size > LIMITS.fileBytes) throw tooLarge(path)
    return readFileSync(path)
  } catch (error) {
    if (error instanceof RepobaseError) throw error
    const cause = CAUSES[systemCode(error)] as string | undefined
    throw new RepobaseError(
      cause ? 'invalid_input' : 'io',
      `cannot read ${path}: ${cause ?? messageOf(error)}`,
    )
  }
}

/** Reads a stream of unknown length whole, in little more memory than its size. */
export async function readStream(stream: AsyncIterable<Uint8Array>, name: string): Promise<Buffer> {
  const growing = new ArrayBuffer(0, { maxByteLength: LIMITS.fileBytes })
  for await (const chunk of stream) {
    const end = growing.byteLength
    if (end + chunk.length > LIMITS.fileBytes) throw tooLarge(name)
    growing.resize(end + chunk.length)
    new Uint8Array(growing).set(chunk, end)
  }
  // A resizable buffer is slow to read, so move it to a plain one, giving memory back on the way.
  const bytes = Buffer.allocUnsafeSlow(growing.byteLength)
  while (growing.byteLength > 0) {
    const start = Math.max(0, growing.byteLength - PAGE.bytes)
    bytes.set(new Uint8Array(growing, start), start)
    growing.resize(start)
  }
  return bytes
}

function tooLarge(name: string): RepobaseError {
  return new RepobaseError('limit', `${name} is larger than the limit of ${grouped(LIMITS.fileBytes)} bytes`)
}

const MISTAKES: [start: RegExp, cause: string][] = [
  [/^$/, 'it is empty'],
  [/^1f8b/, 'it is compressed with gzip; unpack it with gunzip first'],
  [/^504b0304/, 'it is a zip archive; unpack it first'],
  [/^(fffe|feff|(5b|7b)00|00(5b|7b))/, 'it is UTF-16 text; save it as UTF-8'],
  [/^3c(21|68|48|3f)/, 'it is a web page, not data; download it again'],
]

/** For the message about bytes that cannot be read: what they are instead, if that is a common mix-up. */
export function nameMistake(bytes: Buffer): string | undefined {
  return MISTAKES.find(([start]) => start.test(bytes.toString('hex', 0, 4)))?.[1]
}
