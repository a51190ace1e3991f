import { toBase64 } from '../../atproto/value/decode.js'
import { inPages } from '../../base/pages.js'
import { type Facts, isLive, type RepoEntry } from '../../repo/entry.js'
import { withId } from '../../repo/keys.js'
import { firstEntry } from '../../repo/query/query.js'
import { knownAt } from '../../repo/source.js'
import { openGaps } from '../../repo/upstream/gaps.js'
import type { ExportPass } from '../export-pass.js'
import { entryLines } from '../json/lines.js'
import { recordRow, type Row, rowToJson, writeRow } from '../json/rows.js'

export async function* pieces(pass: ExportPass): AsyncGenerator<Buffer> {
  const did = pass.source.head.did ?? undefined
  // They come first, so that a file which is cut short still tells of them.
  for (const gaps of inPages(await openGaps(pass.source))) {
    yield Buffer.from(gaps.map((gap) => `${rowToJson({ gap, did })}\n`).join(''))
  }
  // A file has no floor, so each copy of the upstream states the rev that the floor vouches for.
  const seenOf = (entry: RepoEntry): string | null => {
    const { seen, base } = entry.facts
    return seen !== null && base === null ? knownAt(pass.source.head, entry.key, entry) : seen
  }
  const factsRow = ({ edit, base, covers, undone }: Facts, seen: string | null): Row => ({
    did,
    edit,
    seen: seen ?? undefined,
    base: base ?? undefined,
    covers,
    undone,
  })
  // The commit lets a reader prove the rows whole. It rides on the last, so that every line stays an entry.
  const commit = pass.source.head.commit ?? pass.source.statedCommit
  const lastKey = commit && (await firstEntry(pass.source, { reverse: true }))?.key
  const tailRow = (entry: RepoEntry): Row => ({
    ...factsRow(entry.facts, seenOf(entry)),
    signedCommit: entry.key === lastKey ? toBase64(commit!) : undefined,
  })
  // Neighbours mostly share one object, whose text is then made once.
  let last: { facts?: Facts; seen?: string | null; tail: string } = { tail: '' }
  yield* entryLines(pass.pages({ tombstones: true, scratch: true }), {
    format: 'ndjson',
    write(out, entry) {
      const row: Row = isLive(entry) ? recordRow(entry) : withId(entry.key, { deleted: true })
      writeRow(out, Object.assign(row, tailRow(entry)))
    },
    tailOf(entry) {
      const { facts } = entry
      const seen = seenOf(entry)
      if (facts !== last.facts || seen !== last.seen || entry.key === lastKey) {
        last = { facts, seen, tail: `,${rowToJson(tailRow(entry)).slice(1, -1)}` }
      }
      return last.tail
    },
  })
}
