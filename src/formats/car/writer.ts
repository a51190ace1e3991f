import { readCommit, signCommit } from '../../atproto/commit.js'
import { describeGap } from '../../atproto/fault.js'
import { isDid } from '../../atproto/syntax.js'
import { nextTid } from '../../atproto/tid.js'
import { RepobaseError } from '../../base/errors.js'
import { openGaps } from '../../repo/upstream/gaps.js'
import { checkWritten, isProven } from '../../repo/source.js'
import { counted, firstFew } from '../../base/wording.js'
import type { ExportPass } from '../export-pass.js'
import { Assembler } from './assembler.js'

export async function* pieces(pass: ExportPass): AsyncGenerator<Buffer> {
  checkWritten(pass.source)
  const assembler = new Assembler(pass.source.size)
  try {
    yield* signedPieces(pass, assembler)
  } finally {
    await assembler.close()
  }
}

async function* signedPieces(pass: ExportPass, assembler: Assembler): AsyncGenerator<Buffer> {
  const { signer, allowGaps, did = pass.source.head.did, now = Date.now() } = pass.options
  const data = await assembler.addRecords(pass.records())

  const { commit: imported, rev } = pass.source.head
  let commit = imported ? readCommit(imported) : undefined
  const isCovered = commit?.data === data && commit.did === did
  const reused = !signer && isCovered && (await isProven(pass.source))
  if (!commit || !reused) {
    const gaps = allowGaps || commit?.data === data ? [] : await openGaps(pass.source)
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
  Object.assign(pass.summary, { data, rev: commit.rev, reused })
  yield* assembler.pieces(commit.bytes)
}
