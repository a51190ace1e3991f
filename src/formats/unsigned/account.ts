import { readCommit } from '../../atproto/commit.js'
import type { Fault, Gap } from '../../atproto/fault.js'
import { isTid } from '../../atproto/tid.js'
import type { RepobaseError } from '../../base/errors.js'
import { compareKeys } from '../../base/key-order.js'
import { counted } from '../../base/wording.js'
import { NO_HEAD } from '../../repo/source.js'
import { Mentions } from './mentions.js'
import type { Snapshot } from '../snapshot.js'
import type { Sorter } from './sorter.js'

/** What a file says of one account, apart from the entries, which the sorter has under `id`. */
export class Account {
  readonly id: number
  size = 0
  /** The latest that any entry has seen. */
  rev: string | null = null
  statedCommit: Buffer | undefined
  readonly gaps: Gap[] = []
  readonly faults: Fault[] = []
  /** The records that do not have the CID which the file states. */
  readonly altered = new Mentions()
  /** Why its entries cannot be read, in a file whose other accounts may be. */
  failure: RepobaseError | undefined

  constructor(id: number) {
    this.id = id
  }

  snapshot(name: string, kind: string, did: string | null, sorter: Sorter): Snapshot {
    const { id, size, faults, altered, failure, statedCommit } = this
    // An event may have been seen later than any commit.
    const statedRev = statedCommit && readCommit(statedCommit)?.rev
    const rev = statedRev && isTid(statedRev) ? statedRev : this.rev
    const gaps = this.gaps.sort((a, b) => compareKeys(startOf(a), startOf(b)))
    const notes =
      altered.count > 0
        ? [
            `${counted(altered.count, 'record')} no longer had the CID stated in the file: ${altered.firstFew()}`,
          ]
        : []
    return {
      name,
      kind,
      head: { ...NO_HEAD, did, rev },
      statedCommit,
      size,
      faults,
      notes,
      gaps: async () => gaps,
      async get(keys) {
        if (failure) throw failure
        return keys.flatMap((key) => sorter.get(id, key) ?? [])
      },
      async *pages(range = {}) {
        if (failure) throw failure
        yield* sorter.pages(id, range)
      },
    }
  }
}

function startOf(gap: Gap): string {
  return 'key' in gap ? gap.key : (gap.after ?? '')
}
