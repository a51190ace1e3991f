import { compareKeys } from '../../../base/key-order.js'
import { PAGE } from '../../../base/limits.js'
import { checkAnswerSize } from '../../checks.js'
import type { ConsistentReader, EntrySpan } from '../../driver.js'
import type { Entry } from '../../types.js'
import { type Entries, isLive } from './committed.js'

export interface Contents {
  readonly entries: Entries
  readonly version: number
  find(key: string): Entry | undefined
}

function weigh(entries: Entry[]): number {
  let bytes = 0
  for (const { key, value, contentType, metadata } of entries) {
    bytes += value.length + Buffer.byteLength(key + contentType + JSON.stringify(metadata))
  }
  return bytes
}

/** Values are copied, so that no caller can change what is stored. */
export function readerOf(contents: Contents, now: number): ConsistentReader {
  const copy = (entry: Entry): Entry => ({ ...entry, value: Buffer.from(entry.value) })

  function* select({ from, to, contentType }: EntrySpan, reverse: boolean): Generator<Entry> {
    const { entries } = contents
    const hasEnd = to !== undefined
    const inOrder = reverse ? entries.entriesReversed(to, undefined, hasEnd) : entries.entries(from)
    for (const [key, entry] of inOrder) {
      if (compareKeys(key, from) < 0) return
      if (hasEnd && compareKeys(key, to) >= 0) return
      const hasType = contentType === undefined || contentType === entry.contentType
      if (hasType && isLive(entry, now)) yield entry
    }
  }

  return {
    now,
    version: async () => contents.version,
    get: async (keys, maxBytes) => {
      const found = keys.map((key) => contents.find(key)).filter((entry) => isLive(entry, now))
      if (maxBytes !== undefined) checkAnswerSize(weigh(found), maxBytes)
      return found.map(copy)
    },
    page: async (request) => {
      const page: Entry[] = []
      let bytes = 0
      for (const entry of select(request, request.reverse)) {
        page.push(copy(entry))
        bytes += entry.value.length
        if (page.length === request.limit || bytes >= PAGE.bytes) break
      }
      return page
    },
    measure: async (span) => {
      const size = { count: 0, bytes: 0 }
      for (const entry of select(span, false)) {
        size.count++
        size.bytes += entry.value.length
      }
      return size
    },
  }
}
