import type { Signer } from '../atproto/commit.js'
import type { LiveEntry, RepoEntry } from '../repo/entry.js'
import type { Source } from '../repo/source.js'

export interface PassOptions {
  /** Signs a new commit. Without it, a CAR can only repeat the imported one. */
  signer?: Signer
  /** For a repo that has no DID, or to sign its records as another. */
  did?: string
  /** Signs although a salvage left gaps, which a receiver takes for deletions. */
  allowGaps?: boolean
  signal?: AbortSignal
  now?: number
}

export interface ExportSummary {
  records: number
  /** Records with a TTL that were left out. */
  scratch: number
  /** Of a CAR: the MST root, the rev, and whether the commit is the imported one. */
  data?: string
  rev?: string | null
  reused?: boolean
}

/** What a format's `writer.ts` exports: `pieces` if it can be streamed, and otherwise `writeTo`. */
export interface FormatWriter {
  /** The file, piece by piece. The caller may keep each. */
  pieces?: (pass: ExportPass) => AsyncIterable<Buffer | string>
  /** Makes the file or folder `draft`, which will then take the place of `target`. */
  writeTo?: (draft: string, pass: ExportPass, target: string) => Promise<void>
  /** Throws if replacing `target` would lose what no export wrote. */
  checkReplaceable?: (target: string, source: Source) => Promise<void>
}

/** One pass over a source, for the writer of any format. It counts what it hands out. */
export class ExportPass {
  readonly summary: ExportSummary = { records: 0, scratch: 0 }
  readonly source: Source
  readonly options: PassOptions

  constructor(source: Source, options: PassOptions) {
    this.source = source
    this.options = options
  }

  /** The records that last. */
  records(): AsyncGenerator<LiveEntry[]> {
    return this.pages() as AsyncGenerator<LiveEntry[]>
  }

  /** Scratch is only for a format that can say that a record expires. */
  async *pages({ tombstones = false, scratch = false } = {}): AsyncGenerator<RepoEntry[]> {
    const { signal } = this.options
    for await (const all of this.source.pages({ only: tombstones ? undefined : 'records' })) {
      if (signal) {
        // A signal is delivered only when the event loop turns.
        await new Promise(setImmediate)
        signal.throwIfAborted()
      }
      const page = scratch ? all : all.filter((entry) => entry.expiresAt === null)
      this.summary.scratch += all.length - page.length
      for (const entry of page) if (entry.bytes) this.summary.records++
      yield page
    }
  }
}
