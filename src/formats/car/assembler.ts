import { CarWriter } from '../../atproto/car/writer.js'
import { CID_BYTES, digestAt } from '../../atproto/cid.js'
import type { Job } from '../../base/in-parallel.js'
import { prepareThread, type SecondThread, takeThread } from '../../base/second-thread.js'
import type { LiveEntry } from '../../repo/entry.js'
import { inParts, LONG, type PackedRecords, packRecords, SHARED, startOf } from '../threads/packed-pages.js'

/** Records to add, a request for the root, or one for the next piece of the file with this commit. */
type Step = PackedRecords | 'root' | { commit: Uint8Array }
type Result = string | Uint8Array | undefined

/** Its setup is the expected number of records. Unlike other jobs it has state, so one thread does it all. */
export const ASSEMBLE: Job<number | undefined, Step | 'close', Result> = {
  name: 'assemble a CAR',
  start(expected) {
    const writer = new CarWriter(expected)
    let pieces: Generator<Buffer, undefined> | undefined
    return (step) => {
      if (step === 'root') return writer.root()
      if (step === 'close') writer.close()
      else if ('commit' in step) return (pieces ??= writer.pieces(Buffer.from(step.commit))).next().value
      else addAll(writer, step)
      return undefined
    }
  },
}

function addAll(writer: CarWriter, page: PackedRecords): void {
  const { keys, records, ends, hasCids } = page
  const bytes = Buffer.from(records.buffer, records.byteOffset, records.length)
  keys.split('\0', ends.length).forEach((key, index) => {
    const start = startOf(page, index)
    const digest = hasCids ? digestAt(bytes, start - CID_BYTES) : undefined
    writer.add(key, bytes.subarray(start, ends[index]), digest)
  })
}

/** A source that knows its size holds an index of it. Beside a larger one, a thread takes too much memory. */
const MOST_BESIDE_THREAD = 500_000

/** Makes a CAR of records. For many, a second thread does that while this one reads them and writes the file. */
export class Assembler {
  readonly #expected: number | undefined
  /** Steps whose results have not been taken. Without a thread they are done only then. */
  readonly #steps: Step[] = []
  #thread: SecondThread | undefined
  #here: ((step: Step | 'close') => Result) | undefined

  constructor(expected?: number) {
    this.#expected = expected
  }

  /** Returns the CID for the commit's `data`. */
  async addRecords(pages: AsyncIterable<LiveEntry[]>): Promise<string> {
    const mayShare = (this.#expected ?? 0) <= MOST_BESIDE_THREAD
    let count = 0
    for await (const page of pages) {
      for (const part of inParts(page)) {
        this.#ask(packRecords(part))
        count++
        if (mayShare && count === LONG) prepareThread()
        if (mayShare && count === SHARED) this.#useThread()
        if (this.#steps.length > (mayShare ? SHARED : 0)) await this.#take()
      }
    }
    this.#ask('root')
    while (this.#steps.length > 1) await this.#take()
    return (await this.#take()) as string
  }

  async *pieces(commit: Buffer): AsyncGenerator<Buffer> {
    // One is asked for ahead, to be made while the one before is written.
    const step = { commit: new Uint8Array(commit) }
    this.#ask(step)
    for (;;) {
      this.#ask(step)
      const piece = (await this.#take()) as Uint8Array | undefined
      if (!piece) break
      yield Buffer.from(piece.buffer, piece.byteOffset, piece.length)
    }
    await this.#take()
  }

  /** Frees the temporary files. Those of a thread go when it ends. */
  async close(): Promise<void> {
    this.#here?.('close')
    await this.#thread?.end()
  }

  #useThread(): void {
    this.#thread = takeThread(ASSEMBLE.name, this.#expected)
    for (const step of this.#steps) this.#thread?.send(step)
  }

  #ask(step: Step): void {
    this.#steps.push(step)
    this.#thread?.send(step)
  }

  async #take(): Promise<Result> {
    const step = this.#steps.shift()!
    if (this.#thread) return (await this.#thread.take()) as Result
    return (this.#here ??= ASSEMBLE.start(this.#expected))(step)
  }
}
