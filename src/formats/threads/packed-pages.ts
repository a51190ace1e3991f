import type { Block } from '../../atproto/car/blocks.js'
import { CID_BYTES } from '../../atproto/cid.js'
import { inParallel, type Job } from '../../base/in-parallel.js'
import { prepareThread } from '../../base/second-thread.js'
import type { LiveEntry, RepoEntry } from '../../repo/entry.js'

/** Records in a form that a thread can be sent cheaply. */
export interface PackedRecords {
  /** Each followed by NUL, which no key holds. */
  keys: string
  /** One after another, each after its binary CID if `hasCids`. */
  records: Uint8Array
  ends: Int32Array
  hasCids: boolean
}

/** An entry of a CAR has its `block`, which holds its CID too. */
export function packRecords(page: (LiveEntry & { block?: Block })[]): PackedRecords {
  const hasCids = page.every((entry) => entry.block !== undefined)
  const contents = page.map((entry) => (hasCids ? entry.block!.withCid() : entry.bytes))
  const ends = new Int32Array(page.length)
  let size = 0
  for (let index = 0; index < ends.length; index++) ends[index] = size += contents[index].length
  const records = Buffer.allocUnsafeSlow(size)
  for (let index = 0; index < ends.length; index++) {
    records.set(contents[index], ends[index] - contents[index].length)
  }
  return { keys: `${page.map((entry) => entry.key).join('\0')}\0`, records, ends, hasCids }
}

/** Where the content of a packed record starts. */
export function startOf({ ends, hasCids }: PackedRecords, index: number): number {
  return (index > 0 ? ends[index - 1] : 0) + (hasCids ? CID_BYTES : 0)
}

/** Several parts are under way at once and each is copied, so a page of large records is cut up. */
const PART_BYTES = 2 ** 18
// A second thread is started at the first of these parts, and is ready by the second.
export const LONG = 8
export const SHARED = 20

/** Puts pages to a job, on two threads if there are many, and gives each part of them with its output. */
export async function* workOnPages<Entry extends RepoEntry, Setup, Input, Output>(
  pages: AsyncIterable<Entry[]>,
  pack: (part: Entry[]) => Input,
  job: Job<Setup, Input, Output>,
  setup: Setup,
): AsyncGenerator<[Entry[], Output]> {
  const waiting: Entry[][] = []
  async function* inputs(): AsyncGenerator<Input> {
    let count = 0
    for await (const page of pages) {
      for (const part of inParts(page)) {
        if (++count === LONG) prepareThread()
        waiting.push(part)
        yield pack(part)
      }
    }
  }
  for await (const output of inParallel(job, setup, inputs(), SHARED)) yield [waiting.shift()!, output]
}

export function* inParts<Entry extends RepoEntry>(page: Entry[]): Generator<Entry[]> {
  let start = 0
  let bytes = 0
  for (let index = 0; index < page.length; index++) {
    bytes += page[index].bytes?.length ?? 0
    if (bytes < PART_BYTES && index < page.length - 1) continue
    yield page.slice(start, index + 1)
    start = index + 1
    bytes = 0
  }
}
