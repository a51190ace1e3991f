import { readCommit } from '../../../atproto/commit.js'
import { describeGap } from '../../../atproto/fault.js'
import { counted } from '../../../base/wording.js'
import { damagedBlobs } from '../../blobs/audit.js'
import { pendingEdits } from '../../query/query.js'
import type { Audit } from '../../source.js'
import type { StoredRepo } from '../../state.js'
import { openGaps } from '../gaps.js'
import { commitHasRoot, rootAfresh } from './proof.js'

/** What `verify` checks of a store beneath its records. It trusts no outline. */
export async function auditStore(repo: StoredRepo): Promise<Audit> {
  const audit: Audit = { problems: [], notes: [] }
  for (const gap of await openGaps(repo)) {
    const message = 'lost in a salvage; a backup can fill the gap'
    audit.problems.push({ kind: 'missing', place: describeGap(gap), message })
  }
  for (const message of await repo.kv.check()) {
    audit.problems.push({ kind: 'store', place: repo.name, message })
  }
  audit.problems.push(...(await damagedBlobs(repo)))

  const { head, state } = repo
  const commit = head.commit && readCommit(head.commit)
  if (!commit) return audit
  const root = await rootAfresh(repo)
  if (commitHasRoot(head, root)) {
    const edits = await countEdits(repo)
    if (edits > 0) {
      audit.notes.push(`the commit and its signature do not cover ${counted(edits, 'local edit')}`)
    }
    return audit
  }
  // Format 1 kept no root, only its word that the records were those of the rev.
  const claimed =
    state.proof?.root ?? (head.floor === commit.rev && head.rev === commit.rev ? commit.data : root)
  if (claimed === root) {
    audit.notes.push('the upstream is not proven: the records do not give the root of the last commit')
  } else {
    const message = 'the records no longer give the root of the imported commit; import it again'
    audit.problems.push({ kind: 'store', place: commit.data, message })
  }
  return audit
}

async function countEdits(repo: StoredRepo): Promise<number> {
  let edits = 0
  for await (const page of pendingEdits(repo)) edits += page.length
  return edits
}
