import { RepobaseError } from '../../base/errors.js'
import type { Kv } from '../../kv/kv.js'
import { type Change, countChanges } from '../change.js'
import type { RepoEntry } from '../entry.js'
import type { RepoView } from '../view.js'
import type { Batch, Step } from '../write/batch.js'
import type { ChangeOptions, ChangeSet, ChangeSummary } from '../write/change-set.js'

export interface ApplyResult extends ChangeSummary {
  /** One for each key, in the order of its first write. */
  changes: Change[]
}

/** What a repo's entries are kept in: a local KV, a server, or any StateBase. */
export interface Substrate {
  get(key: string): Promise<RepoEntry | undefined>
  /** Hands over the records under a prefix, a page at a time and in key order. */
  list(prefix: string, now: boolean, take: (page: RepoEntry[]) => void): Promise<void>
  apply(batch: Batch, options: ChangeOptions): Promise<ApplyResult>
  /** Set where it has them. History and everything built on change sets need them. */
  readonly transactions?: Transactions
}

export interface Transactions {
  readonly kv: Kv
  read<T>(work: (view: RepoView) => Promise<T>, name?: string): Promise<T>
  change(options: ChangeOptions, work: (set: ChangeSet) => Promise<void>): Promise<ChangeSummary>
}

export function unsupported(what: string): RepobaseError {
  return new RepobaseError(
    'unsupported',
    `${what} is unsupported on this store, which has no transactions; use one from openKv`,
  )
}

/** `apply` for a substrate that writes one key at a time. */
export function oneAtATime(write: (step: Step, batch: Batch) => Promise<Change>): Substrate['apply'] {
  return async (batch, { dryRun }) => {
    if (batch.steps.length !== 1 || dryRun) throw unsupported('a batch or a dry run')
    const changes = [await write(batch.steps[0], batch)]
    return { ...countChanges(changes), basis: 0, changes }
  }
}
