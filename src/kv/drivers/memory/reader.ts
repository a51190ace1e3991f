import { compareKeys } from '../../../base/key-order.js'
import { PAGE } from '../../../base/limits.js'
import { checkAnswerSize } from '../../checks.js'
import type { Frozen, Selection } from '../../driver.js'
import type { Entry } from '../../types.js'
import { type Entries, isLive } from './committed.js'

export interface Contents {
  readonly entries: Entries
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
export function viewOf(contents: Contents, now: number): Frozen {
  const copy = (entry: Entry): Entry => ({ ...entry, value: Buffer.from(entry.value) })

  function* select({ from, to, contentType }: Selection, reverse: boolean): Generator<Entry> {
    const { entries } = contents
    for (const [key, entry] of reverse
      ? entries.entriesReversed(to, undefined, to !== undefined)
      : entries.entries(from)) {
      if (reverse ? compareKeys(key, from) < 0 : to !== undefined && compareKeys(key, to) >= 0) return
      if (isLive(entry, now) && (contentType ?? entry.contentType) === entry.contentType) yield entry
    }
  }

  return {
    now,
    get: async (keys, maxBytes) => {
      const found = keys.map((key) => contents.find(key)).filter((entry) => isLive(entry, now))
      if (maxBytes !== undefined) checkAnswerSize(weigh(found), maxBytes)
      return found.map(copy)
    },
    page: async (request) => {
      const page: Entry[] = []
      let bytes = 0
      for (const entry of select(request, request.reverse)) {
        if (page.push(copy(entry)) === request.limit || (bytes += entry.value.length) >= PAGE.bytes) break
      }
      return page
    },
    measure: async (selection) => {
      const size = { count: 0, bytes: 0 }
      for (const entry of select(selection, false)) {
        size.count++
        size.bytes += entry.value.length
      }
      return size
    },
  }
}
