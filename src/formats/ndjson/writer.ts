import { ByteWriter } from '../../atproto/value/byte-writer.js'
import { isLive, type RepoEntry } from '../../repo/entry.js'
import { withId } from '../../repo/keys.js'
import type { Source } from '../../repo/source.js'
import type { ExportPass } from '../export-pass.js'
import { recordRow, type Row, writeRow } from '../json/rows.js'

export async function* pieces(pass: ExportPass): AsyncGenerator<Buffer> {
  const out = new ByteWriter()
  for await (const page of pass.pages({ tombstones: true, scratch: true })) {
    out.length = 0
    for (const entry of page) {
      writeRow(out, rowOf(entry, pass.source))
      out.latin1('\n')
    }
    yield Buffer.from(out.view())
  }
}

function rowOf(entry: RepoEntry, source: Source): Row {
  const row: Row = isLive(entry) ? recordRow(entry) : withId(entry.key, { deleted: true })
  const { edit, seen, base } = entry.facts
  row.did = source.head.did ?? undefined
  row.edit = edit
  row.seen = seen ?? undefined
  row.base = base ?? undefined
  return row
}
