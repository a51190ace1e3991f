import { closeSync, existsSync, fstatSync, openSync, readdirSync, readSync, statSync } from 'node:fs'
import { systemCode } from '../../base/errors.js'

const SQLITE_HEADER = Buffer.from('SQLite format 3\0')
const SMALLEST_PAGE = 512
const DESCRIPTORS = '/dev/fd'

export interface Descriptor {
  number: number
  close(): void
}

/**
 * A descriptor of a file, to be read at explicit positions unless it is a pipe or a device.
 * Closing any descriptor of a file drops every POSIX lock that the process has on it, so for a
 * database that is open, SQLite's own descriptor is borrowed.
 */
export function openDescriptor(path: string): Descriptor {
  const borrowed = descriptorOfDatabase(path)
  if (borrowed !== undefined) return { number: borrowed, close: () => undefined }
  const number = openSync(path, 'r')
  return { number, close: () => closeSync(number) }
}

export function withDescriptor<T>(path: string, read: (descriptor: number) => T): T {
  const descriptor = openDescriptor(path)
  try {
    return read(descriptor.number)
  } finally {
    descriptor.close()
  }
}

function startOf(descriptor: number): Buffer {
  const start = Buffer.alloc(SQLITE_HEADER.length)
  return start.subarray(0, readSync(descriptor, start, 0, start.length, 0))
}

function descriptorOfDatabase(path: string): number | undefined {
  const file = statSync(path)
  // SQLite locks only files of whole pages, which spares nearly all others the search.
  if (!file.isFile() || file.size % SMALLEST_PAGE !== 0 || !existsSync(DESCRIPTORS)) return undefined
  return readdirSync(DESCRIPTORS)
    .map(Number)
    .find((descriptor) => {
      try {
        const { dev, ino } = fstatSync(descriptor)
        if (dev !== file.dev || ino !== file.ino) return false
        const start = startOf(descriptor)
        return start.length === 0 || start.equals(SQLITE_HEADER) || path.endsWith('-shm')
      } catch (error) {
        // It was closed since the listing, or is only for writing.
        if (systemCode(error) === 'EBADF') return false
        throw error
      }
    })
}
