import { fstatSync, readSync } from 'node:fs'
import { ByteWriter } from '../../atproto/value/byte-writer.js'
import { messageOf, RepobaseError, systemCode } from '../../base/errors.js'
import { checkSize, LIMITS } from '../../base/limits.js'
import { withDescriptor } from './descriptor.js'

const CAUSES: Record<string, string> = {
  ENOENT: 'there is no such file',
  EISDIR: 'it is a folder',
  EACCES: 'permission is denied',
}

/** A file or a pipe, whole. */
export function readFile(path: string, limit: number = LIMITS.fileBytes): Buffer {
  try {
    return withDescriptor(path, (file) => {
      const stats = fstatSync(file)
      checkSize(path, stats.size, limit)
      const out = new ByteWriter(stats.size + 1)
      for (let count = 1; count > 0; checkSize(path, (out.length += count), limit)) {
        const room = out.reserve(1)
        count = readSync(file, room, out.length, room.length - out.length, stats.isFile() ? out.length : null)
      }
      return out.view()
    })
  } catch (error) {
    if (error instanceof RepobaseError) throw error
    const cause = CAUSES[systemCode(error)] as string | undefined
    throw new RepobaseError(
      cause ? 'invalid_input' : 'io',
      `cannot read ${path}: ${cause ?? messageOf(error)}`,
    )
  }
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
