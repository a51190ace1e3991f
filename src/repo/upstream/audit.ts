import { digestAt, digestOf, parseCid } from '../../atproto/cid.js'
import { readCommit } from '../../atproto/commit.js'
import { describeGap } from '../../atproto/fault.js'
import { MstBuilder } from '../../atproto/mst/builder.js'
import { counted } from '../../base/wording.js'
import type { ReadTransaction } from '../../kv/transaction.js'
import { isLive, NONE } from '../entry.js'
import type { Audit, Source } from '../source.js'
import type { Upstream } from '../state.js'
import { openGaps } from './gaps.js'

type Audited = Source & { kv: ReadTransaction; head: Upstream }

/** With each pending edit taken back, a store must give the root of the commit that it imported. */
export async function auditStore(view: Audited): Promise<Audit> {
  const verdict: Audit = { problems: [], notes: [] }
  const commit = view.head.commit && readCommit(view.head.commit)
  for (const gap of await openGaps(view)) {
    verdict.problems.push({
      kind: 'missing',
      place: describeGap(gap),
      message: 'lost in a salvage; a backup can fill the gap',
    })
  }
  for (const message of await view.kv.check()) {
    verdict.problems.push({ kind: 'store', place: view.name, message })
  }
  if (!commit) return verdict
  if (!view.head.synced || commit.rev !== view.head.rev) {
    verdict.notes.push(
      'the records were not compared with the last commit, as a salvage, merge or push came after it',
    )
    return verdict
  }
  const tree = new MstBuilder()
  let edits = 0
  for await (const page of view.pages()) {
    for (const entry of page) {
      const { base } = entry.facts
      const own = isLive(entry) ? digestOf(entry.bytes) : undefined
      const upstream = base === null ? own : base === NONE ? undefined : digestAt(parseCid(base)!, 0)
      if (upstream !== undefined) tree.add(entry.key, upstream)
      if (upstream !== own) edits++
    }
  }
  if (tree.finish() !== commit.data) {
    verdict.problems.push({
      kind: 'store',
      place: commit.data,
      message: 'the records no longer give the root of the imported commit; import it again',
    })
  }
  if (edits > 0) {
    verdict.notes.push(`the commit and its signature do not cover ${counted(edits, 'local edit')}`)
  }
  return verdict
}
