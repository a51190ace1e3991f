import { digestOf } from '../../atproto/cid.js'
import { RepobaseError } from '../../base/errors.js'

/**
 * A number that changes with any write to these entries, whoever makes it. Versions only rise, so a
 * put moves the highest, and a removal that comes with no put lowers the count.
 */
export async function basisOf(
  pages: AsyncIterable<{ version: number | null }[]>,
  stateVersion = 0,
): Promise<number> {
  let count = 0
  let highest = stateVersion
  for await (const page of pages) {
    count += page.length
    for (const { version } of page) highest = Math.max(highest, version ?? 0)
  }
  return Buffer.from(digestOf(Buffer.from(`${count} ${highest}`))).readUIntBE(0, 6)
}

export function checkBasis(previewed: number, current: number): void {
  if (previewed === current) return
  throw new RepobaseError('conflict', 'the repo changed after the preview; run the command again')
}
