import { CarWriter } from '../../atproto/car/writer.js'
import { readCommit, signCommit } from '../../atproto/commit.js'
import { describeGap } from '../../atproto/fault.js'
import { isDid } from '../../atproto/syntax.js'
import { nextTid } from '../../atproto/tid.js'
import { RepobaseError } from '../../base/errors.js'
import { openGaps } from '../../repo/upstream/gaps.js'
import { checkWritten, isProven } from '../../repo/source.js'
import { counted, firstFew } from '../../base/wording.js'
import type { ExportPass } from '../export-pass.js'

export async function* pieces(pass: ExportPass): AsyncGenerator<Buffer> {
  checkWritten(pass.source)
  const writer = new CarWriter(pass.source.size)
  try {
    yield* signedPieces(pass, writer)
  } finally {
    writer.close()
  }
}

async function* signedPieces(pass: ExportPass, writer: CarWriter): AsyncGenerator<Buffer> {
  const { signer, allowGaps, did = pass.source.head.did, now = Date.now() } = pass.options
  for await (const page of pass.records()) for (const { key, bytes } of page) writer.add(key, bytes)
  const data = writer.root()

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
  yield* writer.pieces(commit.bytes)
}
