import { ByteWriter } from '../atproto/value/byte-writer.js'
import { CarWriter } from '../atproto/car/writer.js'
import { readCommit, signCommit, type Signer } from '../atproto/commit.js'
import { describeGap } from '../atproto/fault.js'
import { isDid } from '../atproto/syntax.js'
import { nextTid } from '../atproto/tid.js'
import { RepobaseError } from '../base/errors.js'
import { isLive, type LiveEntry, type RepoEntry } from '../repo/entry.js'
import { openGaps } from '../repo/upstream/gaps.js'
import { isTombstone, splitKey, TOMBSTONE, withId } from '../repo/keys.js'
import { checkWritten, type Source } from '../repo/source.js'
import { counted, firstFew, inert } from '../base/wording.js'
import { recordJson, recordRow, type Row, writeRow } from './json/rows.js'

export interface WriterOptions {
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

/** One pass over a source, as the pieces of a file in each format. It counts what it writes. */
export class Writer {
  readonly summary: ExportSummary = { records: 0, scratch: 0 }
  readonly source: Source
  readonly #options: WriterOptions

  constructor(source: Source, options: WriterOptions) {
    this.source = source
    this.#options = options
  }

  /** Only NDJSON can say that a record expires, so elsewhere such records are left out. */
  async *pages({ tombstones = false, scratch = false } = {}): AsyncGenerator<RepoEntry[]> {
    const { signal } = this.#options
    for await (const all of this.source.pages({ only: tombstones ? undefined : 'records' })) {
      // A signal is delivered only when the event loop turns.
      if (signal) await new Promise(setImmediate).then(() => signal.throwIfAborted())
      const page = scratch ? all : all.filter((entry) => entry.expiresAt === null)
      this.summary.scratch += all.length - page.length
      for (const entry of page) if (entry.bytes) this.summary.records++
      yield page
    }
  }

  async *car(): AsyncGenerator<Buffer> {
    checkWritten(this.source)
    const writer = new CarWriter()
    try {
      yield* this.#car(writer)
    } finally {
      writer.close()
    }
  }

  async *#car(writer: CarWriter): AsyncGenerator<Buffer> {
    const { signer, allowGaps, did = this.source.head.did, now = Date.now() } = this.#options
    for await (const page of this.pages()) for (const { key, bytes } of page) writer.add(key, bytes!)
    const data = writer.root()

    const { commit: imported, rev } = this.source.head
    let commit = imported ? readCommit(imported) : undefined
    const reused = !signer && commit?.data === data && commit.did === did
    if (!commit || !reused) {
      const gaps = allowGaps || commit?.data === data ? [] : await openGaps(this.source)
      if (gaps.length > 0) {
        throw new RepobaseError(
          'conflict',
          `a salvage left ${counted(gaps.length, 'gap')} (${firstFew(gaps.map(describeGap))}), which a receiver would take for deletions`,
          { reason: 'gaps' },
        )
      }
      if (!signer) {
        throw new RepobaseError(
          'usage',
          'no imported commit covers these records, so a new one must be signed',
          { reason: 'unsigned' },
        )
      }
      if (!isDid(did)) {
        throw new RepobaseError('usage', 'a commit needs the DID of its repo', { reason: 'no_did' })
      }
      commit = await signCommit(did, data, nextTid(now, rev ?? ''), signer)
    }
    Object.assign(this.summary, { data, rev: commit.rev, reused })
    yield* writer.pieces(commit.bytes)
  }

  async *ndjson(): AsyncGenerator<Buffer> {
    const did = this.source.head.did ?? undefined
    const out = new ByteWriter()
    for await (const page of this.pages({ tombstones: true, scratch: true })) {
      out.length = 0
      for (const entry of page) {
        const row: Row = isLive(entry) ? recordRow(entry) : withId(entry.key, { deleted: true })
        const { edit, seen, base } = entry.facts
        writeRow(out, Object.assign(row, { did, edit, seen: seen ?? undefined, base: base ?? undefined }))
        out.latin1('\n')
      }
      yield Buffer.from(out.view())
    }
  }

  snapshot(): AsyncGenerator<string> {
    return nestedJson(this.pages() as AsyncIterable<LiveEntry[]>, (entry) => exactJson(entry, 'snapshot'))
  }

  async *statebase(): AsyncGenerator<string> {
    let separator = '{\n'
    const member = (key: string, json: string): string => {
      const text = `${separator}${nameToJson(key)}:${json}`
      separator = ',\n'
      return text
    }
    for await (const page of this.pages({ tombstones: true })) {
      yield page
        .map((entry) =>
          member(entry.key, isLive(entry) ? exactJson(entry, 'statebase') : JSON.stringify(TOMBSTONE)),
        )
        .join('')
    }
    for await (const page of this.source.reserved?.() ?? []) {
      yield page.map(([key, json]) => member(key, json)).join('')
    }
    yield separator === '{\n' ? '{}\n' : '\n}\n'
  }
}

const nameToJson = (name: string): string => inert(JSON.stringify(name))

/** A record's JSON for a format that has no place for raw bytes. */
export function exactJson({ key, bytes }: LiveEntry, kind: string): string {
  const refuse = (reason: string): never => {
    throw new RepobaseError(
      'invalid_record',
      `the ${kind} format cannot hold ${key}, because ${reason}; export as car or ndjson`,
    )
  }
  const json = recordJson(bytes, refuse)
  if (kind === 'statebase' && json.includes('"$deleted"') && isTombstone(JSON.parse(json))) {
    refuse('it would read as a tombstone')
  }
  return json
}

/** `{collection: {rkey: record}}`, one record to a line. */
export async function* nestedJson(
  pages: AsyncIterable<LiveEntry[]>,
  jsonOf: (entry: LiveEntry) => string,
): AsyncGenerator<string> {
  let open: string | undefined
  for await (const page of pages) {
    let text = ''
    for (const entry of page) {
      const { collection, rkey } = splitKey(entry.key)!
      text +=
        collection === open ? ',' : `${open === undefined ? '{' : '\n  },'}\n  ${nameToJson(collection)}: {`
      text += `\n    ${nameToJson(rkey)}: ${jsonOf(entry)}`
      open = collection
    }
    yield text
  }
  yield open === undefined ? '{}\n' : '\n  }\n}\n'
}
